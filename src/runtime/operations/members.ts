import {MusterError} from '../../core/errors.js'
import {listedLevels} from '../../core/membership/service/listed-levels.js'
import {resolveTiming} from '../../core/membership/timing.js'
import {byName} from '../../core/names.js'
import {lowestLevel} from '../../core/wire/levels.js'
import {FORGET, type MemberList, MEMBERS, ROSTER, type RosterLists} from '../../core/wire/messages/agent.js'
import {type Client, keepTrying, withClient} from '../client.js'
import type {MemberOptions} from '../member.js'
import type {ClusterOptions} from '../setup.js'
import {askMemberList, findPresent} from './member-list.js'
import {withReleases} from './member-releases.js'
import type {DepartedMember, ListedMember, ListKind, MembersReport} from './members-report.js'
import {checkConditions, judge, type Listing, type MemberConditions} from './members-verdict.js'

export interface MembersOptions extends ClusterOptions, MemberConditions, Pick<MemberOptions, 'profile' | 'timing'> {
  /** By default the ring; for a passive listener, the working list. */
  readonly list?: ListKind
  /** Ask this member for its own view. */
  readonly from?: string
  /** Only the ring of the answering member's adapter with this name or address. */
  readonly adapter?: string
  /** Only members that have all of these. */
  readonly tags?: Readonly<Record<string, string>>
  /** Send nothing, and build the lists from the announcements heard in this time. `profile` and `timing` give T. */
  readonly passiveMs?: number
  /** Keep trying this long for the status to be `ok`. */
  readonly waitMs?: number
}

/** Who is in the cluster, and who has gone. */
export async function members(options: MembersOptions = {}): Promise<MembersReport> {
  checkConditions(options)
  const ask = options.passiveMs === undefined ? askMembers : listenForMembers
  return keepTrying(
    options.waitMs,
    () => withClient(options, (client) => ask(client, options)),
    ({status}) => status === 'ok',
  )
}

/** Drops a departed member from every view. */
export function forget(
  options: ClusterOptions & {readonly member: string},
): Promise<{member: string; instance: string}> {
  const {member} = options
  return withClient(options, async (client) => {
    const memberList = await askMemberList(client)
    return {member, ...(await client.call(findPresent(memberList, memberList.leader).address, FORGET, {name: member}))}
  })
}

export async function askMembers(client: Client, options: MembersOptions): Promise<MembersReport> {
  const {list = 'ring', from, adapter = null, tags = {}} = options
  let memberList = await askMemberList(client, from === undefined ? adapter : null)
  if (from !== undefined) memberList = await askMemberItself(client, memberList, from, adapter)
  const listing = toListing(client.endpoint.clusterConfig.cluster, await withReleases(client, memberList))
  if (list !== 'ring') {
    const keeper = findPresent(memberList, from ?? memberList.leader)
    const heard = (await client.call(keeper.address, ROSTER, {}))[list]
    Object.assign(listing, {list, from: keeper.name, members: describeHeard(heard, listing)})
  }
  const isWanted = (member: {tags: Readonly<Record<string, string>>}): boolean =>
    Object.entries(tags).every(([key, value]) => member.tags[key] === value)
  return judge(
    {...listing, members: listing.members.filter(isWanted), departed: listing.departed.filter(isWanted)},
    memberList,
    options,
  )
}

/** One that others call failed may be alive behind a partition, and its view is then the one of interest. */
async function askMemberItself(
  client: Client,
  memberList: MemberList,
  name: string,
  adapter: string | null,
): Promise<MemberList> {
  const unreachable = memberList.departed.find((member) => member.name === name && member.cause === 'unreachable')
  const theirs = await client.call((unreachable ?? findPresent(memberList, name)).address, MEMBERS, {adapter})
  if (theirs.from === name) return theirs
  throw new MusterError('NO_ANSWER', `${theirs.from} now has the address of ${name}.`, ['Try again in a moment.'])
}

async function listenForMembers(client: Client, options: MembersOptions): Promise<MembersReport> {
  const {list = 'working', passiveMs = 0, from, adapter, tags = {}, maxRestarts} = options
  if (list === 'ring' || (from ?? adapter ?? maxRestarts ?? Object.keys(tags)[0]) !== undefined) {
    throw new MusterError('BAD_USAGE', 'Announcements carry no view, adapters, tags or restarts.', [
      'With --passive, leave out --list ring, --from, --adapter, --tag and --max-restarts.',
    ])
  }
  const {listen} = await import('./passive.js')
  const heard = (await listen(client, passiveMs, resolveTiming(options.profile, options.timing).swapMs))[list]
  const nothing = {from: null, view: null, leader: null, broker: null, level: null, members: [], departed: []}
  const {cluster} = client.endpoint.clusterConfig
  return judge({cluster, list, ...nothing, members: describeHeard(heard, nothing)}, undefined, options)
}

function toListing(cluster: string, memberList: MemberList): Listing {
  const {from, view, leader, broker} = memberList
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
  return {cluster, list: 'ring', from, view, leader, broker, level, members, departed}
}

type Details = Pick<ListedMember, 'tags' | 'topics' | 'keys' | 'adapters' | 'version' | 'level'>

function detailsOf(member: Partial<Details> = {}): Details {
  const {tags = {}, topics = [], keys = [], adapters = [], version = null, level = null} = member
  return {tags, topics, keys, adapters, version, level}
}

/** Adds what the ring knows of each, so that a list never shows as alive one that is known not to be. */
function describeHeard(heard: RosterLists['working'], ring: Pick<Listing, 'members' | 'departed'>): ListedMember[] {
  const known = new Map([...ring.members, ...ring.departed].map((member) => [member.instance, member]))
  return heard.toSorted(byName).map(({name, role, address, instance, uptimeMs, agoMs}) => {
    const listed = known.get(instance)
    const {state = 'alive', restarts = 0} = listed ?? {}
    return {name, role, address, instance, state, restarts, uptimeMs, ...detailsOf(listed), agoMs}
  })
}
