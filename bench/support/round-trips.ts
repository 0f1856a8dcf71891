import {readFileSync, truncateSync} from 'node:fs'

import {SENDER} from './fleet.js'
import {type Lab, range} from './lab.js'

/** Milliseconds from each of `count` sends to its receipt. Checks, then empties, the output of `hosts`. */
export async function roundTrips(
  lab: Lab,
  hosts: readonly number[],
  {topic, count, pauseMs}: {topic: string; count: number; pauseMs: number},
): Promise<number[]> {
  const publisher = lab.script(SENDER, 'round-trips.js', [topic, count, pauseMs])
  await publisher.finish()
  const sent = range(0, count - 1).map((number) => `${String(number).padStart(100, '0')}\n`)
  for (const output of hosts.map((host) => lab.path(host, 'out'))) {
    if (readFileSync(output, 'utf8') !== sent.join('')) throw new Error(`${output} differs from what was sent.`)
    truncateSync(output)
  }
  return JSON.parse(publisher.stdout)
}
