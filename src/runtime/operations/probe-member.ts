import {MusterError} from '../../core/errors.js'
import {checkName} from '../../core/names.js'
import {IDENTIFY} from '../../core/wire/messages/agent.js'
import {type Client, keepTrying, withClient} from '../client.js'
import {monotonicMs} from '../net/driver.js'
import type {ClusterOptions} from '../setup.js'
import {askMemberList, orFailure} from './member-list.js'

export interface ProbeMemberOptions extends ClusterOptions {
  readonly member: string
  /** The answer is no while this run still has the name. The first 8 digits, as tables show them, are enough. */
  readonly notInstance?: string
  readonly minUptimeMs?: number
  readonly timeoutMs?: number
  readonly waitMs?: number
}

export interface MemberProbe {
  readonly member: string
  /** `warning`: it answers, but has not been up for long enough. */
  readonly status: 'ok' | 'warning' | 'critical'
  /** This and the next two are null when it did not answer. */
  readonly instance: string | null
  readonly uptimeMs: number | null
  /** For a whole exchange on a new connection. */
  readonly rttMs: number | null
  readonly reason: 'absent' | 'left' | 'timeout' | 'same-instance' | 'too-young' | null
}

/** Asks one member itself, whatever the view says of its health. */
export async function probeMember(options: ProbeMemberOptions): Promise<MemberProbe> {
  const {member, notInstance, waitMs} = options
  checkName('name', member)
  if (notInstance !== undefined && !/^[\da-f]{8,32}$/.test(notInstance)) {
    throw new MusterError('BAD_USAGE', `"${notInstance}" is not an instance.`, [
      'Give 8 to 32 hex digits, as `muster members` or `muster probe --member NAME --json` prints them.',
    ])
  }
  return keepTrying(
    waitMs,
    () => withClient(options, (client) => probeOnce(client, options)),
    ({status}) => status === 'ok',
  )
}

async function probeOnce(client: Client, options: ProbeMemberOptions): Promise<MemberProbe> {
  const {member, notInstance, minUptimeMs = 0, timeoutMs} = options
  const silent = {member, status: 'critical', instance: null, uptimeMs: null, rttMs: null} as const
  const memberList = await askMemberList(client)
  const listed = memberList.members.find(({name}) => name === member)
  if (!listed) {
    const left = memberList.departed.some(({name, cause}) => name === member && cause === 'left')
    return {...silent, reason: left ? 'left' : 'absent'}
  }
  const askedAtMs = monotonicMs()
  const answer = await orFailure(client.call(listed.address, IDENTIFY, {}, timeoutMs))
  if (answer instanceof MusterError) return {...silent, reason: 'timeout'}
  // A new run counts once the cluster has admitted it, so that a rolling restart does not run ahead of the view.
  if (answer.instance !== listed.instance) return {...silent, reason: 'absent'}

  const {instance, uptimeMs} = answer
  const found = {instance, uptimeMs, rttMs: Number((monotonicMs() - askedAtMs).toFixed(1))}
  if (notInstance && instance.startsWith(notInstance))
    return {member, status: 'critical', ...found, reason: 'same-instance'}
  if (uptimeMs < minUptimeMs) return {member, status: 'warning', ...found, reason: 'too-young'}
  return {member, status: 'ok', ...found, reason: null}
}
