import {SENDER} from './fleet.js'
import type {Lab} from './lab.js'

export interface Trip {
  readonly text: string
  /** By this process's `performance.now()`. */
  readonly sentAtMs: number
  /** From the send to its receipt. */
  readonly receiptMs: number
}

/** Sends `count` messages through the library, each after the receipt for the last. */
export async function roundTrips(
  lab: Lab,
  {topic, count, pauseMs}: {topic: string; count: number; pauseMs: number},
): Promise<Trip[]> {
  const publisher = lab.script(SENDER, 'round-trips.js', [topic, count, pauseMs])
  await publisher.finish()
  // All hosts of the lab share the kernel's monotonic clock.
  const originMs = Number(process.hrtime.bigint()) / 1e6 - performance.now()
  return JSON.parse(publisher.stdout).map((trip: Trip) => ({...trip, sentAtMs: trip.sentAtMs - originMs}))
}
