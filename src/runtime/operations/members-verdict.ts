import formatMs from 'ms'

import {MusterError} from '../../core/errors.js'
import {checkLimit} from '../../core/limits.js'
import {byName} from '../../core/names.js'
import type {MemberList} from '../../core/wire/messages/agent.js'
import {checkExpected} from '../expect.js'
import type {MembersReport, MissingMember} from './members-report.js'

const DEFAULT_WITHIN_MS = 600_000

export interface MemberConditions {
  /** Names that must be alive. */
  readonly expect?: readonly string[]
  /** How many must be alive. */
  readonly min?: number
  /** More restarts of one name than this, within `withinMs` (10 minutes), are a crash loop. */
  readonly maxRestarts?: number
  readonly withinMs?: number
}

export type Listing = Omit<MembersReport, 'missing' | 'status' | 'problems'>

export function checkConditions({expect, maxRestarts, withinMs}: MemberConditions): void {
  if (expect) checkExpected(expect)
  if (maxRestarts !== undefined) {
    checkLimit(
      'restartHistory',
      maxRestarts + 1,
      'The number of restarts to count',
      'Use a lower --max-restarts and a shorter --within.',
    )
  } else if (withinMs !== undefined) {
    throw new MusterError('BAD_USAGE', '--within means nothing without --max-restarts.', ['Add --max-restarts N.'])
  }
}

export function judge(
  listing: Listing,
  memberList: MemberList | undefined,
  conditions: MemberConditions,
): MembersReport {
  const {expect = [], min = 0, maxRestarts, withinMs = DEFAULT_WITHIN_MS} = conditions
  const alive = listing.members.filter(({state}) => state === 'alive').length
  const missing = findMissing(listing, expect)
  const problems: string[] = []
  if (missing.length > 0) problems.push(`missing: ${missing.map(({name}) => name).join(', ')}`)
  if (alive < min) problems.push(`${alive} alive, ${min} needed`)
  if (!memberList && alive === 0) problems.push('nobody was heard')

  // A crash loop is as often seen between two runs as during one.
  const shown = new Set([...listing.members, ...listing.departed].map(({name}) => name))
  const loops = [...(memberList?.members ?? []), ...(memberList?.departed ?? [])].flatMap(({name, restartsAgoMs}) => {
    const recent = restartsAgoMs.filter((agoMs) => agoMs <= withinMs).length
    const isLoop = shown.has(name) && recent > (maxRestarts ?? Infinity)
    return isLoop ? [`${name} restarted ${recent === 1 ? 'once' : `${recent} times`} in ${formatMs(withinMs)}`] : []
  })
  problems.push(...loops)

  const isNo = loops.length > 0 || alive === 0 || (missing.length > 0 && missing.length === new Set(expect).size)
  return {...listing, missing, status: problems.length === 0 ? 'ok' : isNo ? 'critical' : 'warning', problems}
}

function findMissing({members, departed}: Listing, expect: readonly string[]): MissingMember[] {
  const states = new Map(members.map(({name, state}) => [name, state]))
  const causes = new Map(departed.map(({name, cause}) => [name, cause]))
  const missing = [...new Set(expect)].flatMap((name): MissingMember[] => {
    const cause = causes.get(name)
    if (states.get(name) === 'alive') return []
    if (states.get(name) === 'stalled') return [{name, reason: 'timeout'}]
    return [cause === 'left' ? {name, reason: 'left'} : {name, reason: 'absent', ...(cause && {cause})}]
  })
  return missing.sort(byName)
}
