import {collectDefaultMetrics, Counter, Gauge, Registry} from 'prom-client'

import type {Membership} from '../../core/membership/api.js'
import type {Endpoint} from '../../core/node/endpoint.js'
import {DROP_COUNTERS} from '../../core/wire/counters.js'
import type {Role} from '../../core/wire/fields.js'
import {VERSION} from '../../core/wire/levels.js'
import type {Summary} from '../../core/wire/messages/topic-admin.js'
import {monotonicMs} from '../net/driver.js'
import {EventCounts} from './event-counts.js'

/** One run of a member, as the metrics see it. */
export interface Watched {
  readonly role: Role
  readonly endpoint: Endpoint
  readonly membership: Membership
  /** Whether it has reason to think that it sees only a part of the cluster. */
  isIsolated(now: number): boolean
  /** Empty except at the active broker. */
  topics(now: number): readonly Summary[]
}

type Sample = readonly [labels: Record<string, string>, value: number | boolean]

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
      this.addMembers(page, this.watched)
      addTopics(page, this.watched.topics(monotonicMs()))
      addCounters(page, this.watched.endpoint)
    }
    return Registry.merge([page.registry, this.process]).metrics()
  }

  private addMembers(page: Page, {role, endpoint, membership, isIsolated}: Watched): void {
    const members = membership.members()
    const departed = membership.departed()
    const states = [
      ...members.map(({state}) => state),
      ...departed.map(({cause}) => (cause === 'left' ? cause : 'failed')),
    ]
    const expected = [...members, ...departed.filter(({cause}) => cause !== 'left')]
    const {cluster} = endpoint.clusterConfig
    page.gauge('info', 'Who this member is.', [[{cluster, name: endpoint.name, role, version: VERSION}, 1]])
    page.gauge('leader', 'Whether this member leads the ring.', [[{}, membership.isLeader()]])
    page.gauge('isolated', 'Whether its peers have never answered, or it hears another key or wire version.', [
      [{}, isIsolated(monotonicMs())],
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
      'Whether a member is alive. One that left or was forgotten has no series.',
      expected.map((peer) => [{member: peer.name, role: peer.role}, 'state' in peer && peer.state === 'alive']),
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

/** The metrics of one scrape. */
class Page {
  readonly registry = new Registry()

  gauge(name: string, help: string, samples: readonly Sample[]): void {
    this.add(Gauge, `muster_${name}`, help, samples)
  }

  counter(name: string, help: string, samples: readonly Sample[]): void {
    this.add(Counter, `muster_${name}_total`, help, samples)
  }

  private add(Kind: typeof Gauge | typeof Counter, name: string, help: string, samples: readonly Sample[]): void {
    if (!samples[0]) return
    const metric = new Kind({name, help, labelNames: Object.keys(samples[0][0]), registers: [this.registry]})
    for (const [labels, value] of samples) metric.inc(labels, Number(value))
  }
}
