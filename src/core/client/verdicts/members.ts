import {MusterError} from '../../errors.js'
import {checkLimit} from '../../limits.js'
import {byName} from '../../names.js'
import {formatExactly} from '../../util/words.js'
import type {MemberList} from '../../wire/messages/agent.js'
import type {ListedMember, MembersReport, MissingMember} from './members-report.js'
import type {Status} from './status.js'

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

export function checkConditions({maxRestarts, withinMs}: MemberConditions): void {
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

export function judgeMembers(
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
    return isLoop
      ? [`${name} restarted ${recent === 1 ? 'once' : `${recent} times`} in ${formatExactly(withinMs)}`]
      : []
  })
  problems.push(...loops)

  const isNo = loops.length > 0 || alive === 0 || (missing.length > 0 && missing.length === new Set(expect).size)
  return {...listing, missing, status: problems.length === 0 ? 'ok' : isNo ? 'critical' : 'warning', problems}
}

function findMissing({members, departed}: Listing, expect: readonly string[]): MissingMember[] {
  const namesOf = (wanted: ListedMember['state']): Set<string> =>
    new Set(members.filter(({state}) => state === wanted).map(({name}) => name))
  const [alive, stalled] = [namesOf('alive'), namesOf('stalled')]
  const causes = new Map(departed.map(({name, cause}) => [name, cause]))
  const missing = [...new Set(expect)].flatMap((name): MissingMember[] => {
    const cause = causes.get(name)
    if (alive.has(name)) return []
    if (stalled.has(name)) return [{name, reason: 'timeout'}]
    return [cause === 'left' ? {name, reason: 'left'} : {name, reason: 'absent', ...(cause && {cause})}]
  })
  return missing.sort(byName)
}

/** The distinct names in this state, present or departed. */
export function namesInState({members, departed}: Listing, wanted: ListedMember['state']): string[] {
  return [...new Set([...members, ...departed].filter(({state}) => state === wanted).map(({name}) => name))]
}

/**
 * The status for a monitoring system. A check that does not say who must be alive would be green in an outage, so it
 * asks that nobody be stalled or failed, and that the view be of the whole cluster.
 */
export function monitoringStatus(report: MembersReport, {expect, min}: MemberConditions): Status {
  if (report.status !== 'ok' || (expect ?? min) !== undefined) return report.status
  if (namesInState(report, 'alive').length === 0) return 'critical'
  const troubled = [...namesInState(report, 'stalled'), ...namesInState(report, 'failed')]
  return troubled.length > 0 || report.isolation || report.members.some(({trouble}) => trouble) ? 'warning' : 'ok'
}
