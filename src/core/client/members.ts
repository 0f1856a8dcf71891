import {MusterError} from '../errors.js'
import {listedLevels} from '../membership/service/listed-levels.js'
import {byName} from '../names.js'
import type {Endpoint} from '../node/endpoint.js'
import {call, type Done} from '../node/rpc.js'
import {lowestLevel} from '../wire/levels.js'
import {type MemberList, MEMBERS, ROSTER, type RosterLists} from '../wire/messages/agent.js'
import {andThen, ANSWER_MS, askMemberList} from './ask.js'
import {findPresent} from './member-list.js'
import {addReleases} from './member-releases.js'
import {judgeMembers, type Listing, type MemberConditions} from './verdicts/members.js'
import type {DepartedMember, ListedMember, ListKind, MembersReport} from './verdicts/members-report.js'

export interface MembersQuery extends MemberConditions {
  /** By default the ring; for a passive listener, the working list. */
  readonly list?: ListKind
  /** Ask this member for its own view. */
  readonly from?: string
  /** Only the ring of the answering member's adapter with this name or address. */
  readonly adapter?: string
  /** Only members that have all of these. */
  readonly tags?: Readonly<Record<string, string>>
}

/** Asks who is in the cluster, and judges the answer by the query's conditions. */
export function listMembers(endpoint: Endpoint, startMs: number, query: MembersQuery, done: Done<MembersReport>): void {
  const {list = 'ring', from, adapter = null, tags = {}} = query
  const isWanted = (member: Pick<ListedMember, 'tags'>): boolean =>
    Object.entries(tags).every(([key, value]) => member.tags[key] === value)

  const report = (now: number, memberList: MemberList): void =>
    addReleases(endpoint, now, memberList, andThen(done, judge))

  const judge = (now: number, memberList: MemberList): void => {
    const ring = toListing(endpoint.clusterConfig.cluster, memberList)
    const finish = (at: number, listing: Listing): void => {
      const wanted = {
        ...listing,
        members: listing.members.filter(isWanted),
        departed: listing.departed.filter(isWanted),
      }
      done(at, judgeMembers(wanted, memberList, query))
    }
    if (list === 'ring') return finish(now, ring)
    const keeper = findPresent(memberList, from ?? memberList.leader)
    const onRoster = (at: number, lists: RosterLists): void =>
      finish(at, {...ring, list, from: keeper.name, members: describeHeard(lists[list], ring)})
    call(endpoint, now, {to: keeper.address, type: ROSTER, question: {}, timeoutMs: ANSWER_MS}, andThen(done, onRoster))
  }

  const askItself = (now: number, memberList: MemberList, name: string): void => {
    // One that others call failed may be alive behind a partition, and its view is then the one of interest.
    const unreachable = memberList.departed.find((member) => member.name === name && member.cause === 'unreachable')
    const to = (unreachable ?? findPresent(memberList, name)).address
    const onView = (at: number, theirs: MemberList): void => {
      if (theirs.from === name) return report(at, theirs)
      throw new MusterError('NO_ANSWER', `${theirs.from} now has the address of ${name}.`, ['Try again in a moment.'])
    }
    call(endpoint, now, {to, type: MEMBERS, question: {adapter}, timeoutMs: ANSWER_MS}, andThen(done, onView))
  }

  if (from === undefined) return askMemberList(endpoint, startMs, adapter, andThen(done, report))
  askMemberList(
    endpoint,
    startMs,
    null,
    andThen(done, (now, memberList) => askItself(now, memberList, from)),
  )
}

/** The report of a passive listener, which has nothing but announcements to go by. */
export function judgeHeard(
  cluster: string,
  list: keyof RosterLists,
  lists: RosterLists,
  conditions: MemberConditions,
): MembersReport {
  const noView = {from: null, view: null, leader: null, broker: null, level: null}
  const listing = {cluster, list, ...noView, members: describeHeard(lists[list]), departed: []}
  return judgeMembers(listing, undefined, conditions)
}

function toListing(cluster: string, memberList: MemberList): Listing {
  const {from, view, leader, broker, isolation} = memberList
  const members = memberList.members.map((member): ListedMember => {
    const {name, role, address, instance, state, restarts, uptimeMs} = member
    return {name, role, address, instance, state, restarts, uptimeMs, ...detailsOf(member)}
  })
  const departed = memberList.departed.map((member): DepartedMember => {
    const {name, role, address, instance, cause, agoMs, restarts} = member
    const state = cause === 'left' ? 'left' : 'failed'
    return {name, role, address, instance, state, cause, agoMs, restarts, ...detailsOf(member)}
  })
  const level = lowestLevel(listedLevels(memberList))
  return {cluster, list: 'ring', from, view, leader, broker, level, members, departed, ...(isolation && {isolation})}
}

type Details = Pick<ListedMember, 'tags' | 'topics' | 'keys' | 'adapters' | 'version' | 'level' | 'trouble'>

function detailsOf(member: Partial<Details> = {}): Details {
  const {tags = {}, topics = [], keys = [], adapters = [], version = null, level = null, trouble} = member
  return {tags, topics, keys, adapters, version, level, ...(trouble && {trouble})}
}

/** Adds what the ring knows of each. Where there is a ring to ask, only a run that it lists as alive is alive. */
function describeHeard(heard: RosterLists['working'], ring?: Listing): ListedMember[] {
  const known = new Map(
    [...(ring?.members ?? []), ...(ring?.departed ?? [])].map((member) => [member.instance, member]),
  )
  return heard.toSorted(byName).map(({name, role, address, instance, uptimeMs, agoMs}) => {
    const listed = known.get(instance)
    const state = listed?.state ?? (ring ? 'unknown' : 'alive')
    const restarts = listed?.restarts ?? 0
    return {name, role, address, instance, state, restarts, uptimeMs, ...detailsOf(listed), agoMs}
  })
}
