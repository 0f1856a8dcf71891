import type {Counts} from '../../counters.js'
import type {Timed} from '../../io.js'
import type {Station} from '../../node/endpoint.js'
import type {Address} from '../../wire/address.js'
import {type NewsItem, TOPIC_NEWS, TOPIC_NEWS_ACK} from '../../wire/messages/topics.js'
import type {TopicAttributes} from '../api.js'
import {TOPIC_COUNTERS} from '../counters.js'
import {pickAddress} from './addresses.js'
import {TopicGroup} from './open-topic.js'
import type {Settings} from './settings.js'

/** The broker's open topics: their addresses, the sockets on them, and the news that they owe. */
export class TopicGroups implements Timed {
  private readonly groups = new Map<string, TopicGroup>()
  private readonly busy = new Set<TopicGroup>()
  private readonly counts: Counts<typeof TOPIC_COUNTERS>
  /** The addresses that open topics hold, so that no two share one. */
  private readonly picked = new Map<string, Address>()
  private readonly pickedAddresses = new Set<Address>()
  /** Numbers go on rising when a topic closes and opens again, so a returning subscriber's place stays valid. */
  private newsWritten = 0

  constructor(
    private readonly station: Station,
    private readonly settings: () => Settings,
  ) {
    this.counts = station.environment.counters.of(TOPIC_COUNTERS)
    station.add(this)
    station.onDatagram(TOPIC_NEWS_ACK, (_now, {topic, next}, from) => {
      if (!this.groups.get(topic)?.journal.acknowledge(from.instance, next)) this.counts.newsIgnored++
    })
  }

  get size(): number {
    return this.groups.size
  }

  get(topic: string): TopicGroup | undefined {
    return this.groups.get(topic)
  }

  all(): TopicGroup[] {
    return [...this.groups.values()]
  }

  attributes(topic: string): TopicAttributes {
    return this.groups.get(topic)?.attributes ?? this.resolve(topic)
  }

  open(topic: string): TopicGroup {
    const known = this.groups.get(topic)
    if (known) return known
    const {network} = this.station
    const group = new TopicGroup(topic, this.resolve(topic, true), this.newsWritten, (to, news, again) => {
      if (again) this.counts.newsResent++
      network.send(to, TOPIC_NEWS, news)
    })
    this.groups.set(topic, group)
    return group
  }

  close(group: TopicGroup): void {
    this.groups.delete(group.topic)
    this.busy.delete(group)
    this.pickedAddresses.delete(this.picked.get(group.topic)!)
    this.picked.delete(group.topic)
    this.listen(group, false)
  }

  /** Joins or leaves the topic's group, on which claims are heard. */
  listen(group: TopicGroup, wanted: boolean): void {
    const address = wanted ? group.pollAddress() : undefined
    if (address === group.listeningOn) return
    if (address) this.station.network.join(address)
    if (group.listeningOn) this.station.network.leave(group.listeningOn)
    group.listeningOn = address
  }

  tell(now: number, group: TopicGroup, item: NewsItem): void {
    this.newsWritten++
    group.journal.append(now, item)
    this.busy.add(group)
  }

  /** Takes up a change of settings, and says whether delivery is affected. */
  refresh(now: number, group: TopicGroup): boolean {
    const before = group.attributes
    const after = this.resolve(group.topic, true)
    if (JSON.stringify(before) === JSON.stringify(after)) return false
    // Sent before the switch, since the members are still on the old address.
    this.tell(now, group, {type: 'terms', terms: after})
    group.journal.flush(now)
    group.attributes = after
    this.listen(group, group.listeningOn !== undefined)
    return true
  }

  tick(now: number): void {
    for (const group of this.busy) {
      group.journal.tick(now)
      if (group.journal.nextDeadline() === Infinity) this.busy.delete(group)
    }
  }

  nextDeadline(): number {
    let earliest = Infinity
    for (const {journal} of this.busy) earliest = Math.min(earliest, journal.nextDeadline())
    return earliest
  }

  private resolve(topic: string, hold = false): TopicAttributes {
    const attributes = this.settings().attributes(topic)
    const {multicast} = this.station.site
    return {
      address: multicast && (attributes.address ?? this.pick(multicast, topic, hold)),
      require: attributes.require,
      windowBytes: attributes.window,
      ackTimeoutMs: attributes['ack-timeout'],
      priority: attributes.priority,
      rateBytesPerSecond: attributes.rate,
      reliable: attributes.reliable,
      outOfOrder: attributes['out-of-order'],
      ack: attributes.ack,
      replication: attributes.replication,
    }
  }

  private pick(base: Address, topic: string, hold: boolean): Address {
    const address =
      this.picked.get(topic) ??
      pickAddress(base, this.station.site.cluster, topic, (it) => this.pickedAddresses.has(it))
    if (hold) {
      this.picked.set(topic, address)
      this.pickedAddresses.add(address)
    }
    return address
  }
}
