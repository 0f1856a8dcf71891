import {collectDefaultMetrics, Registry} from 'prom-client'

import type {RingMembership} from '../../core/membership/ring-membership.js'
import type {Endpoint} from '../../core/node/endpoint.js'
import type {Broker} from '../../core/roles/broker.js'
import {DROP_COUNTERS} from '../../core/wire/counters.js'
import type {Role} from '../../core/wire/fields.js'
import {VERSION} from '../../core/wire/levels.js'
import type {Summary} from '../../core/wire/messages/topic-admin.js'
import {monotonicMs} from '../net/driver.js'
import {EventCounts} from './event-counts.js'
import {addHealth, type OwnHealth, ownHealth, topicsApartFromDrains} from './health.js'
import {Page, type Sample} from './page.js'

/** One run of a member, as the metrics see it. */
export interface Watched {
  readonly role: Role
  readonly endpoint: Endpoint
  readonly membership: RingMembership
  /** The parts of a broker or a host. */
  readonly broker?: Broker
}

/** They break Prometheus's naming rules, and other metrics hold the same figures. */
const MISNAMED_DEFAULTS = ['handles', 'requests', 'resources'].map((kind) => `nodejs_active_${kind}_total`)

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`)

/** Reads a member's state at each scrape, so that a member or topic that is gone leaves no series behind. */
export class Metrics {
  private readonly process = new Registry()
  private readonly events = new EventCounts()
  private watched: Watched | undefined

  constructor() {
    collectDefaultMetrics({register: this.process, eventLoopMonitoringPrecision: 100})
    for (const name of MISNAMED_DEFAULTS) this.process.removeSingleMetric(name)
  }

  watch(watched: Watched): void {
    this.watched = watched
    this.events.watch(watched.endpoint, watched.membership)
  }

  async text(): Promise<string> {
    const page = new Page()
    if (this.watched) {
      const health = ownHealth(monotonicMs(), this.watched.membership, this.watched.broker)
      this.addMembers(page, this.watched, health)
      addHealth(page, health)
      addTopics(page, topicsApartFromDrains(health))
      addCounters(page, this.watched.endpoint)
    }
    return Registry.merge([page.registry, this.process]).metrics()
  }

  private addMembers(page: Page, {role, endpoint, membership}: Watched, health: OwnHealth): void {
    const members = membership.members()
    const departed = membership.departed()
    const states = [
      ...members.map(({state}) => state),
      ...departed.map(({cause}) => (cause === 'left' ? cause : 'failed')),
    ]
    const {cluster} = endpoint.clusterConfig
    page.gauge('info', 'Who this member is.', [[{cluster, name: endpoint.name, role, version: VERSION}, 1]])
    page.gauge('leader', 'Whether this member leads the ring.', [[{}, membership.isLeader()]])
    page.gauge('isolated', 'Whether its peers have never answered, or it hears another key or wire version.', [
      [{}, membership.isolation.describe(monotonicMs()) !== undefined],
    ])
    page.gauge('broker_available', 'Whether the view names an active broker that is not stalled.', [
      [{}, membership.activeBroker()?.state === 'alive'],
    ])
    page.gauge(
      'members',
      'Members by state; failed and left cover the last day.',
      ['alive', 'stalled', 'failed', 'left'].map((state) => [
        {state},
        states.filter((other) => other === state).length,
      ]),
    )
    page.gauge(
      'member_up',
      'Whether a member is alive. One that left or was forgotten has no series, unless it is a host that is not drained.',
      upSamples(membership, health),
    )
    page.counter(
      'member_restarts',
      'Restarts of each member that this one has seen.',
      [...members, ...departed].map(({name}) => [{member: name}, this.events.restarts.get(name) ?? 0]),
    )
    page.counter(
      'events',
      'Events that this member has reported.',
      [...this.events.byType].map(([type, count]) => [{type}, count]),
    )
  }
}

/** A host that is away is down however it stopped, until it is drained or retired. */
function upSamples(membership: RingMembership, {hosts, retired}: OwnHealth): Sample[] {
  const departed = membership.departed()
  const expected = [...membership.members(), ...departed.filter(({cause}) => cause !== 'left')]
  const peers = new Map(
    expected.map((peer) => [peer.name, {role: peer.role, isUp: 'state' in peer && peer.state === 'alive'}]),
  )
  const lastRoles = new Map(departed.map(({name, role}) => [name, role]))
  for (const {name, state, topics} of hosts) {
    const role = peers.get(name)?.role ?? lastRoles.get(name) ?? (topics.length > 0 ? 'subscriber' : 'agent')
    if (state === 'down') peers.set(name, {role, isUp: false})
    if (state === 'drained' && !peers.get(name)?.isUp) peers.delete(name)
  }
  for (const name of retired) if (!membership.member(name)) peers.delete(name)
  return [...peers].map(([member, {role, isUp}]) => [{member, role}, isUp])
}

function addTopics(page: Page, topics: readonly Summary[]): void {
  const each = (value: (topic: Summary) => number): Sample[] => topics.map((one) => [{topic: one.topic}, value(one)])
  const eachSubscriber = (field: 'lagBytes' | 'loss'): Sample[] =>
    topics.flatMap(({topic, subscribers}) =>
      subscribers.map((one): Sample => [{topic, subscriber: one.name}, one[field]]),
    )
  page.gauge(
    'topic_live',
    "Whether anybody answered the topic's last poll.",
    topics.filter(({status}) => status !== 'unknown').map(({topic, status}) => [{topic}, status === 'live']),
  )
  page.gauge(
    'topic_subscribers',
    'Registered subscribers.',
    each(({subscribers}) => subscribers.length),
  )
  page.gauge(
    'topic_absent_subscribers',
    'Subscribers that are expected but gone.',
    each(({absent}) => absent.length),
  )
  page.gauge(
    'topic_cut_off_subscribers',
    'Subscribers that are sent nothing until they have caught up.',
    each(({cutOff}) => cutOff.length),
  )
  page.gauge(
    'topic_troubled_subscribers',
    'Subscribers that are not cut off, and yet are not taking what they are sent.',
    each(({troubled = []}) => troubled.length),
  )
  page.counter(
    'topic_messages',
    'Messages published.',
    each(({messages}) => messages),
  )
  page.counter(
    'topic_bytes',
    'Payload bytes published.',
    each(({bytes}) => bytes),
  )
  page.gauge('subscriber_lag_bytes', 'Bytes launched that a subscriber has yet to receive.', eachSubscriber('lagBytes'))
  page.gauge('subscriber_loss_ratio', 'The recent share of packets that a subscriber lost.', eachSubscriber('loss'))
}

function addCounters(page: Page, endpoint: Endpoint): void {
  const readings = endpoint.environment.counters.read()
  const isDrop = ({name, help}: {name: string; help: string}): boolean =>
    DROP_COUNTERS[name as keyof typeof DROP_COUNTERS] === help
  page.counter(
    'dropped_packets',
    'Input that was thrown away, by reason.',
    readings.filter(isDrop).map(({name, value}) => [{reason: snakeCase(name)}, value]),
  )
  for (const reading of readings)
    if (!isDrop(reading)) page.counter(snakeCase(reading.name), reading.help, [[{}, reading.value]])
}
