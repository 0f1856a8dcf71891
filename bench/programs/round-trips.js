// Sends one message at a time through the library, and prints the milliseconds from each send to its receipt.
import {performance} from 'node:perf_hooks'
import {setTimeout as sleep} from 'node:timers/promises'

import {openPublisher} from '../../dist/index.js'

const [topic, count, pauseMs] = process.argv.slice(2)
const publisher = await openPublisher(topic, {
  interfaces: [process.env.MUSTER_INTERFACE],
  keyFile: process.env.MUSTER_KEY_FILE,
})
const times = []
for (let number = 0; number < Number(count); number++) {
  const startMs = performance.now()
  const outcome = await publisher.send(String(number).padStart(100, '0'))
  times.push(performance.now() - startMs)
  if (outcome.status !== 'complete') throw new Error(JSON.stringify(outcome))
  if (Number(pauseMs) > 0) await sleep(Number(pauseMs))
}
await publisher.end()
console.log(JSON.stringify(times))
