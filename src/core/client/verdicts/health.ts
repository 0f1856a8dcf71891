import {byName} from '../../names.js'
import {formatDuration, plural} from '../../util/words.js'
import type {MemberList} from '../../wire/messages/agent.js'
import type {InventoryListing} from '../../wire/messages/host-fields.js'
import type {Summary} from '../../wire/messages/topic-admin.js'
import {keepersIn} from '../ask-keeper.js'
import {type Choice, choose} from '../choice.js'
import {describeHosts, hasHosts, type HostStatus, unknownHost} from './hosts.js'
import {findProblems, type Problem} from './problems.js'
import type {Status} from './status.js'

/** The last answer to a question that is asked again and again. */
export interface Reading<Value> {
  readonly value?: Value
  readonly agoMs: number
  /** Why the value may be out of date, or why there is none. Without it, the value is fresh or the first is awaited. */
  readonly stale?: string
}

/** What a client has learnt of a cluster. */
export interface Observations {
  readonly memberList: Reading<MemberList>
  /** Names that should be there, and that the member list has neither as members nor as failed. */
  readonly missing: readonly string[]
  readonly topics: Reading<readonly Summary[]>
  /** Left out where nobody keeps one. */
  readonly inventory?: Reading<InventoryListing>
}

export interface Health {
  readonly status: Status | 'unknown'
  /** Worst first; with `ok`, what is well. */
  readonly reasons: readonly string[]
  /** The chosen ones, by name. */
  readonly hosts: readonly HostStatus[]
}

/**
 * Whether all is well with the chosen hosts: `critical` when none is healthy. It says `ok` only on fresh answers from a
 * member, from a keeper of the inventory and from the broker, as far as there are any.
 *
 * With no choice, a cluster without hosts is graded as the dashboard of 0.1.0 did, since scripts go by its exit status:
 * there any failure is `critical`, and a recent restart or an unused topic is a warning.
 */
export function judgeHealth(observations: Observations, choice?: Choice): Health {
  const {memberList, topics, inventory} = observations
  if (!memberList.value) return {status: 'unknown', reasons: [memberList.stale ?? 'Looking for a member…'], hosts: []}
  const list = memberList.value
  const {hosts: known, unknown} = choose(describeHosts(list, inventory?.value), choice ?? {})
  const hosts = [...known, ...unknown.map(unknownHost)].sort(byName)
  const verdict = (status: Health['status'], ...reasons: string[]): Health => ({status, reasons, hosts})
  if (memberList.stale) {
    return verdict(
      'unknown',
      `No answer from ${list.from} for ${formatDuration(memberList.agoMs)}; looking for another member`,
    )
  }

  const isProcessView = !choice && !hasHosts(list, inventory?.value)
  const concerned = hosts.filter(({state}) => state !== 'drained')
  const problems = findProblems(observations, list, {concerned, unknown, isProcessView})
  const reasons = [...reasonsOf(problems, 'critical'), ...reasonsOf(problems, 'warning')]
  const isCritical = isProcessView
    ? problems.some(([severity]) => severity === 'critical')
    : concerned.length > 0 && !concerned.some(({state}) => state === 'healthy')
  if (hosts.length === 0) return verdict('critical', 'no host matches', ...reasons)
  if (reasons.length > 0) return verdict(isCritical ? 'critical' : 'warning', ...reasons)
  if (list.broker && !topics.value && !topics.stale) return verdict('unknown', `Asking the broker, ${list.broker}…`)
  if (keepersIn(list).length > 0 && (!inventory?.value || inventory.stale)) {
    return verdict(
      'unknown',
      inventory?.stale ? `The inventory is not known: ${inventory.stale}` : 'Asking for the inventory…',
    )
  }
  return verdict('ok', ...(isProcessView ? wellProcesses(list, topics.value ?? []) : wellHosts(hosts, concerned)))
}

function reasonsOf(problems: readonly Problem[], wanted: Problem[0]): string[] {
  return problems.filter(([severity]) => severity === wanted).map(([, reason]) => reason)
}

function wellProcesses({members, broker}: MemberList, topics: readonly Summary[]): string[] {
  const live = topics.filter(({status}) => status === 'live').length
  return [
    `${plural(members.length, 'member')} alive`,
    ...(broker ? [`${live} of ${plural(topics.length, 'topic')} live`] : []),
  ]
}

function wellHosts(hosts: readonly HostStatus[], concerned: readonly HostStatus[]): string[] {
  const services = concerned.flatMap((host) => host.services).length
  return [
    `${plural(concerned.length, 'host')} healthy`,
    ...(services > 0 ? [`${plural(services, 'service')} passing`] : []),
    ...(hosts.length > concerned.length ? [`${hosts.length - concerned.length} drained`] : []),
  ]
}
