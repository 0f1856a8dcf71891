import {keepersIn} from '../../core/client/ask-keeper.js'
import {type Health, judgeHealth} from '../../core/client/verdicts/health.js'
import {hasHosts, type HostStatus} from '../../core/client/verdicts/hosts.js'
import type {RingMembership} from '../../core/membership/ring-membership.js'
import type {Broker} from '../../core/roles/broker.js'
import type {Summary} from '../../core/wire/messages/topic-admin.js'
import type {Page, Sample} from './page.js'

const STATUSES: readonly Health['status'][] = ['ok', 'warning', 'critical', 'unknown']

/** What one member can say of the cluster without asking another. */
export interface OwnHealth {
  readonly status: Health['status']
  /** Those of the inventory; none at a member that does not keep it. */
  readonly hosts: readonly HostStatus[]
  readonly retired: readonly string[]
  /** Empty except at the active broker. */
  readonly topics: readonly Summary[]
}

/** Only the active broker knows the topics, so where there is one, nobody else says `ok`. */
export function ownHealth(now: number, membership: RingMembership, broker: Broker | undefined): OwnHealth {
  const list = membership.list(now)
  const inventory = broker?.inventory.isReady() ? broker.inventory.list() : undefined
  const topics = broker?.directory.isServing() ? broker.summaries(now) : undefined
  const {status, hosts} = judgeHealth({
    memberList: {value: list, agoMs: 0},
    missing: [],
    topics: {value: topics, agoMs: 0},
    inventory: {value: inventory, agoMs: 0},
  })
  // What looks like trouble may be a drain that only the keepers know of.
  const lacksDrains = list && !inventory && hasHosts(list) && keepersIn(list).length > 0
  const inventoried = new Set(inventory?.hosts.map(({name}) => name))
  return {
    status: lacksDrains ? 'unknown' : status,
    hosts: hosts.filter(({name}) => inventoried.has(name)),
    retired: inventory?.retired ?? [],
    topics: topics ?? [],
  }
}

export function addHealth(page: Page, {status, hosts}: OwnHealth): void {
  const services = hosts.flatMap(({name: member, services: own}) =>
    own.map((service) => ({labels: {member, service: service.name}, ...service})),
  )
  page.gauge(
    'status',
    'The verdict of muster status, as far as this member can give it.',
    STATUSES.map((other) => [{status: other}, other === status]),
  )
  page.gauge(
    'host_healthy',
    'Whether a host of the inventory is alive, is not drained, and has all its services passing.',
    hosts.map(({name, state}) => [{member: name}, state === 'healthy']),
  )
  page.gauge(
    'host_drained',
    'Whether a host of the inventory is drained.',
    hosts.map(({name, state}) => [{member: name}, state === 'drained']),
  )
  page.gauge(
    'service_passing',
    'Whether a service passes its check. It does not on a host that is not answering.',
    services.map(({labels, state}) => [labels, state === 'passing']),
  )
  page.gauge(
    'service_warning',
    'Whether the check of a passing service gives a warning.',
    services.map(({labels, warning}) => [labels, warning]),
  )
  page.counter(
    'service_restarts',
    'Restarts of a service since muster started on its host.',
    // A zero in place of an unknown count would make the true one look like a rise.
    services.filter(({state}) => state !== 'unknown').map(({labels, restarts}): Sample => [labels, restarts]),
  )
}

/** A drained host is no topic's trouble, and nobody need answer on a topic that only drained hosts have. */
export function topicsApartFromDrains({topics, hosts}: OwnHealth): Summary[] {
  const drainedHosts = hosts.filter(({state}) => state === 'drained')
  const drained = new Set(drainedHosts.map(({name}) => name))
  const theirTopics = new Set(drainedHosts.flatMap((host) => host.topics))
  return topics.map((topic) => {
    const absent = topic.absent.filter((name) => !drained.has(name))
    const isExcused =
      theirTopics.has(topic.topic) && absent.length === 0 && topic.subscribers.every(({name}) => drained.has(name))
    return {
      ...topic,
      absent,
      status: isExcused && topic.status === 'idle' ? 'unknown' : topic.status,
      cutOff: topic.cutOff.filter((name) => !drained.has(name)),
      troubled: topic.troubled?.filter(({name}) => !drained.has(name)),
    }
  })
}
