import {MusterError} from '../errors.js'

export interface Timing {
  readonly heartbeatMs: number
  /** Heartbeats that must go missing before a suspicion starts. */
  readonly missedHeartbeats: number
  /** How long a check waits for any answer. A refused port ends it after a fifth of this. */
  readonly checkMs: number
  /** How long a member may stay stalled before it has failed. */
  readonly stallMs: number
  /** T0: the time between one member's announcements. */
  readonly announceMs: number
  /** T: the time between swaps of the listening and working lists. */
  readonly swapMs: number
}

export const PROFILES = {
  lan: {heartbeatMs: 250, missedHeartbeats: 4, checkMs: 1000, stallMs: 10_000, announceMs: 2000, swapMs: 6000},
  relaxed: {heartbeatMs: 1000, missedHeartbeats: 5, checkMs: 5000, stallMs: 60_000, announceMs: 5000, swapMs: 15_000},
} as const satisfies Record<string, Timing>

export type Profile = keyof typeof PROFILES

const HOUR_MS = 3_600_000
const ANNOUNCEMENTS_PER_SWAP = 3

const RANGES: Record<keyof Timing, {flag: string; min: number; max: number; unit: string}> = {
  heartbeatMs: {flag: '--heartbeat', min: 10, max: 60_000, unit: 'ms'},
  missedHeartbeats: {flag: '--missed-heartbeats', min: 2, max: 1000, unit: ''},
  checkMs: {flag: '--check-timeout', min: 100, max: 600_000, unit: 'ms'},
  stallMs: {flag: '--stall-timeout', min: 100, max: 24 * HOUR_MS, unit: 'ms'},
  announceMs: {flag: '--announce-interval', min: 50, max: HOUR_MS, unit: 'ms'},
  swapMs: {flag: '--swap-interval', min: 50, max: ANNOUNCEMENTS_PER_SWAP * HOUR_MS, unit: 'ms'},
}

/** A profile with some values replaced. Unless it is given, T follows T0. */
export function resolveTiming(profile: Profile = 'lan', overrides: Partial<Timing> = {}): Timing {
  if (!Object.hasOwn(PROFILES, profile)) {
    throw badTiming(`There is no timing profile "${profile}".`, `Choose ${Object.keys(PROFILES).join(' or ')}.`)
  }
  const timing: Record<keyof Timing, number> = {...PROFILES[profile]}
  timing.swapMs = ANNOUNCEMENTS_PER_SWAP * (overrides.announceMs ?? timing.announceMs)
  for (const key of Object.keys(RANGES) as (keyof Timing)[]) {
    const {flag, min, max, unit} = RANGES[key]
    const value = (timing[key] = overrides[key] ?? timing[key])
    if (!(value >= min && value <= max)) {
      throw badTiming(`${flag} cannot be ${value}${unit}.`, `Choose from ${min}${unit} to ${max}${unit}.`)
    }
  }
  if (timing.swapMs < timing.announceMs) {
    throw badTiming(
      `--swap-interval (T, ${timing.swapMs}ms) is shorter than --announce-interval (T0, ${timing.announceMs}ms), so live members would drop off the working list.`,
      'Make T at least T0, or leave it out to get 3 × T0.',
    )
  }
  return timing
}

/** The silence after which a member is suspected. */
export function silenceMs(timing: Timing): number {
  return timing.heartbeatMs * timing.missedHeartbeats
}

function badTiming(message: string, remedy: string): MusterError {
  return new MusterError('BAD_TIMING', message, [remedy])
}
