import {readFileSync, truncateSync} from 'node:fs'

import {type Case, median} from '../support/case.js'
import {startFleet, TOPIC} from '../support/fleet.js'
import {roundTrips} from '../support/round-trips.js'

const COUNT = 1000

export default {
  title: 'One message at a time, until its receipt',
  method:
    `The library sends ${COUNT} messages of 100 bytes to one subscriber, each after the receipt for the last. ` +
    'A sample is one such run in a new process, with no warm-up.',
  hosts: 2,
  runs: 5,
  async run(lab, report) {
    await startFleet(lab, [2])
    const runs = await report.repeat(async () => {
      const trips = await roundTrips(lab, {topic: TOPIC, count: COUNT, pauseMs: 0})
      const output = lab.path(2, 'out')
      if (readFileSync(output, 'utf8') !== trips.map(({text}) => `${text}\n`).join('')) {
        throw new Error(`${output} differs from what was sent.`)
      }
      truncateSync(output)
      return trips.map(({receiptMs}) => receiptMs)
    })
    const middle = report.record('median of a run', 'ms', runs.map(median))
    const tails = runs.map((times) => times.sort((a, b) => a - b)[COUNT * 0.99 - 1]!)
    report.record('99th percentile of a run', 'ms', tails)
    report.target('median', middle, 'ms', {atMost: 2})
  },
} satisfies Case
