import type {ObservedEvent, RestartDetector} from '../../events.js'

/** What the other members saw. The fields that describe it are null when nobody did. */
export interface RestartReport {
  readonly member: string
  readonly previousInstance: string
  readonly instance: string | null
  /** Every observer reported the restart. */
  readonly detected: boolean
  readonly detectedBy: RestartDetector | null
  readonly witness: string | null
  /** From the old run's end to the first observer's report. */
  readonly detectMs: number | null
  /** And to the last one's. */
  readonly convergeMs: number | null
  /** How many members were watched: all others that are alive, up to 256. */
  readonly observers: number
  readonly missing: readonly {readonly name: string; readonly reason: 'timeout'}[]
}

export interface Sighting {
  readonly event: ObservedEvent & {type: 'restarted'}
  readonly atMs: number
}

/** `sightings` has one place for each observer. */
export function judgeRestart(
  {member, previousInstance, downAtMs}: {member: string; previousInstance: string; downAtMs: number},
  observers: readonly {readonly name: string}[],
  sightings: readonly (Sighting | undefined)[],
): RestartReport {
  const made = sightings.filter((sighting) => sighting !== undefined).sort((a, b) => a.atMs - b.atMs)
  const missing = observers
    .filter((_, index) => !sightings[index])
    .map(({name}) => ({name, reason: 'timeout' as const}))
  const detected = made.length > 0 && missing.length === 0
  const {instance = null, detectedBy = null, witness = null} = made[0]?.event ?? {}
  const elapsed = (sighting?: Sighting): number | null =>
    sighting ? Math.max(0, Math.round(sighting.atMs - downAtMs)) : null
  const times = {detectMs: elapsed(made[0]), convergeMs: detected ? elapsed(made.at(-1)) : null}
  return {
    member,
    previousInstance,
    instance,
    detected,
    detectedBy,
    witness,
    ...times,
    observers: observers.length,
    missing,
  }
}
