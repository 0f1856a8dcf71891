import {MusterError} from '../errors.js'
import type {MemberList} from '../wire/messages/agent.js'

export type Present = MemberList['members'][number]

export function findPresent(memberList: MemberList, name: string): Present {
  const member = memberList.members.find((candidate) => candidate.name === name)
  if (member) return member
  const cause = memberList.departed.find((candidate) => candidate.name === name)?.cause
  const fate = cause === 'left' ? 'has left' : `has failed (${cause})`
  throw new MusterError('NO_SUCH_MEMBER', cause ? `${name} ${fate}.` : `There is no member called "${name}".`, [
    '`muster members` lists them.',
  ])
}
