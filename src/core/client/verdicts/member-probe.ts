import type {BodyOf} from '../../wire/message.js'
import type {IDENTIFY} from '../../wire/messages/agent.js'
import type {Status} from './status.js'

export interface MemberProbeQuery {
  readonly member: string
  /** The answer is no while this run still has the name. The first 8 digits, as tables show them, are enough. */
  readonly notInstance?: string
  readonly minUptimeMs?: number
  readonly timeoutMs?: number
}

export interface MemberProbe {
  readonly member: string
  /** `warning`: it answers, but has not been up for long enough. */
  readonly status: Status
  /** This and the next two are null when it did not answer. */
  readonly instance: string | null
  readonly uptimeMs: number | null
  /** For a whole exchange on a new connection. */
  readonly rttMs: number | null
  readonly reason: 'absent' | 'left' | 'timeout' | 'same-instance' | 'too-young' | null
}

export function unanswered(member: string, reason: 'absent' | 'left' | 'timeout'): MemberProbe {
  return {member, status: 'critical', instance: null, uptimeMs: null, rttMs: null, reason}
}

/** Judges what came from the address at which the view lists `listedInstance`. */
export function judgeIdentity(
  {member, notInstance, minUptimeMs = 0}: MemberProbeQuery,
  listedInstance: string,
  {instance, uptimeMs}: BodyOf<typeof IDENTIFY.answer>,
  rttMs: number,
): MemberProbe {
  // A new run counts once the cluster has admitted it, so that a rolling restart does not run ahead of the view.
  if (instance !== listedInstance) return unanswered(member, 'absent')
  const found = {instance, uptimeMs, rttMs: Number(rttMs.toFixed(1))}
  if (notInstance && instance.startsWith(notInstance)) {
    return {member, status: 'critical', ...found, reason: 'same-instance'}
  }
  if (uptimeMs < minUptimeMs) return {member, status: 'warning', ...found, reason: 'too-young'}
  return {member, status: 'ok', ...found, reason: null}
}
