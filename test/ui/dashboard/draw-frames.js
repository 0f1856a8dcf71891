// Draws frames of an ever-changing cluster through the real dashboard, and prints the heap after each tenth of them.
// Run with --expose-gc --import tsx.
import {PassThrough, Writable} from 'node:stream'
import {setImmediate as turn} from 'node:timers/promises'

import {troubled} from '../../support/snapshots.ts'

process.env.NODE_ENV = 'production'
const {showDashboard} = await import('../../../src/ui/dashboard/app.tsx')

const [frames, columns, rows] = process.argv.slice(2).map(Number)
const snapshot = troubled(200)
let painted = 0
let redraw
const stdout = Object.assign(new Writable({write: (_chunk, _encoding, done) => done(void painted++)}), {
  columns,
  rows,
  isTTY: true,
})
const stdin = Object.assign(new PassThrough(), {isTTY: true, setRawMode() {}, ref() {}, unref() {}})
const feed = {snapshot: () => snapshot, subscribe: (listener) => ((redraw = listener), () => {})}
const over = new globalThis.AbortController()
const showing = showDashboard(feed, {}, {stdin, stdout}, over.signal)
while (!redraw) await turn()

const heapMiB = []
for (let frame = 1; frame <= frames; frame++) {
  for (const member of snapshot.memberList.value.members) member.restarts++
  snapshot.events[0] = {...snapshot.events[0], id: `${frame}`, member: `member-${frame}`}
  const before = painted
  for (redraw(); painted === before;) await turn()
  if (frame % (frames / 10) !== 0) continue
  globalThis.gc()
  heapMiB.push(process.memoryUsage().heapUsed / 2 ** 20)
}
over.abort()
await showing
console.log(JSON.stringify(heapMiB))
