import {NO_PARTS} from '../../core/roles/member.js'
import {guardCallbacks} from '../callbacks.js'
import {type Member, type MemberOptions, runMember, type RunningMember} from '../member.js'

export function runAgent(options: MemberOptions): Promise<RunningMember> {
  return runMember(options, {role: 'agent', attach: () => NO_PARTS})
}

/** Makes this process a member of the ring, and nothing more. Resolves once it is ready. */
export function startAgent(options: MemberOptions = {}): Promise<Member> {
  return runAgent(guardCallbacks(options))
}
