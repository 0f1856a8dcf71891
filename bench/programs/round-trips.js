// Sends one message at a time through the library, and prints when each was sent and how long its receipt took.
import {setTimeout as sleep} from 'node:timers/promises'

import {openPublisher} from '../../dist/index.js'

const [topic, count, pauseMs] = process.argv.slice(2)
const publisher = await openPublisher(topic, {
  interfaces: [process.env.MUSTER_INTERFACE],
  keyFile: process.env.MUSTER_KEY_FILE,
})
const kernelClockMs = () => Number(process.hrtime.bigint()) / 1e6
const trips = []
for (let number = 0; number < Number(count); number++) {
  const text = String(number).padStart(100, '0')
  const sentAtMs = kernelClockMs()
  const outcome = await publisher.send(text)
  trips.push({text, sentAtMs, receiptMs: kernelClockMs() - sentAtMs})
  if (outcome.status !== 'complete') throw new Error(JSON.stringify(outcome))
  if (Number(pauseMs) > 0) await sleep(Number(pauseMs))
}
await publisher.end()
console.log(JSON.stringify(trips))
