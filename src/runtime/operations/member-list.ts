import {MusterError} from '../../core/errors.js'
import {type MemberList, MEMBERS} from '../../core/wire/messages/agent.js'
import type {Client} from '../client.js'

export type Present = MemberList['members'][number]

/** The view of whichever member answers first. */
export function askMemberList(client: Client, adapter: string | null = null): Promise<MemberList> {
  return client.ask('member', MEMBERS, {adapter})
}

export function findPresent(memberList: MemberList, name: string): Present {
  const member = memberList.members.find((candidate) => candidate.name === name)
  if (member) return member
  const cause = memberList.departed.find((candidate) => candidate.name === name)?.cause
  const fate = cause === 'left' ? 'has left' : `has failed (${cause})`
  throw new MusterError('NO_SUCH_MEMBER', cause ? `${name} ${fate}.` : `There is no member called "${name}".`, [
    '`muster members` lists them.',
  ])
}

/** Turns a failure to get an answer into a value, for a caller that asks many and can do without some. */
export function orFailure<T>(answer: Promise<T>): Promise<T | MusterError> {
  return answer.catch((error: unknown) => {
    if (error instanceof MusterError && error.code !== 'CLOSED') return error
    throw error
  })
}
