import {DEFAULT_PROBE_MS, probeTopic} from '../../core/client/probe.js'
import type {ProbeQuery, ProbeReport} from '../../core/client/verdicts/probe.js'
import {MusterError} from '../../core/errors.js'
import {LIMITS} from '../../core/limits.js'
import {checkName} from '../../core/names.js'
import {keepTrying, withClient} from '../client.js'
import {resolveExpected} from '../expect.js'
import type {ClusterOptions} from '../setup.js'

export type {ProbeReport}

export interface ProbeOptions extends ClusterOptions, ProbeQuery {
  /** Polls again for this long, until the status is `ok`. */
  readonly waitMs?: number
}

/** Asks whether anybody is listening on a topic, always with a fresh poll. */
export async function probe(options: ProbeOptions): Promise<ProbeReport> {
  checkProbe(options)
  const query = {...options, expect: await resolveExpected(options)}
  return withClient(options, (client) =>
    keepTrying(
      options.waitMs,
      () => client.perform<ProbeReport>((now, done) => probeTopic(client.endpoint, now, query, done)),
      ({status}) => status === 'ok',
    ),
  )
}

function checkProbe({topic, quorum, criticalBelow, timeoutMs = DEFAULT_PROBE_MS}: ProbeOptions): void {
  checkName('topic', topic)
  for (const count of [quorum, criticalBelow]) {
    if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= LIMITS.members)) continue
    throw new MusterError('BAD_USAGE', `${count} is not a number of subscribers.`, [`Use 1 to ${LIMITS.members}.`])
  }
  if (timeoutMs >= 1 && timeoutMs <= LIMITS.probeMs) return
  throw new MusterError('BAD_USAGE', `A timeout of ${timeoutMs}ms is out of range.`, [
    `Use 1ms to ${LIMITS.probeMs / 60_000}m. To keep trying for longer, use --wait.`,
  ])
}
