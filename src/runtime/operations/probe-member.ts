import {probeOneMember} from '../../core/client/probe.js'
import type {MemberProbe, MemberProbeQuery} from '../../core/client/verdicts/member-probe.js'
import {MusterError} from '../../core/errors.js'
import {checkName} from '../../core/names.js'
import {keepTrying, withClient} from '../client.js'
import type {ClusterOptions} from '../setup.js'

export type {MemberProbe}

export interface ProbeMemberOptions extends ClusterOptions, MemberProbeQuery {
  readonly waitMs?: number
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
    () =>
      withClient(options, (client) =>
        client.perform<MemberProbe>((now, done) => probeOneMember(client.endpoint, now, options, done)),
      ),
    ({status}) => status === 'ok',
  )
}
