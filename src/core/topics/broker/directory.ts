import {MusterError} from '../../errors.js'
import type {Membership, Peer} from '../../membership/api.js'
import type {Station} from '../../node/endpoint.js'
import type {Cancel} from '../../node/timers.js'
import type {Address} from '../../wire/address.js'
import type {Instance} from '../../wire/fields.js'
import {type Application, REGISTER_AGAIN, REGISTRATION_GRACE_MS, type TopicEvent} from '../../wire/messages/topics.js'
import type {Directory, DirectoryListener, Subscription, TopicAttributes} from '../api.js'
import {TOPIC_COUNTERS} from '../counters.js'
import {topicEvent} from '../events.js'
import {TopicEvents} from '../topic-events.js'
import {refuseByRule} from './admission.js'
import {Expected} from './expected.js'
import type {Registrant, TopicGroup} from './open-topic.js'
import {TopicGroups} from './open-topics.js'
import type {Settings} from './settings.js'

const REMINDER_MS = 1000

type GoneReason = Parameters<NonNullable<DirectoryListener['gone']>>[2]

/** Who is on which topic, at the active broker. A subscription lasts only while the view lists its instance. */
export class TopicDirectory implements Directory {
  readonly groups: TopicGroups
  readonly expected: Expected
  private readonly registrants = new Map<Instance, Registrant>()
  private readonly events: TopicEvents
  private readonly listeners: DirectoryListener[] = []
  private readonly absentees = new Map<string, readonly string[]>()
  private phase: 'standby' | 'gathering' | 'serving' = 'standby'
  private timers: Cancel[] = []
  private awaited: Peer[] = []
  private occasions = 0

  constructor(
    private readonly station: Station,
    private readonly membership: Membership,
    readonly settings: () => Settings,
  ) {
    this.groups = new TopicGroups(station, settings)
    this.events = new TopicEvents(station)
    this.expected = new Expected(membership)
  }

  isActive(): boolean {
    return this.phase !== 'standby'
  }

  isServing(): boolean {
    return this.phase === 'serving'
  }

  /** Throws unless this broker can speak for its topics. */
  checkServing(): void {
    if (this.isServing()) return
    const why = this.isActive() ? 'is waiting for its subscribers to register' : 'is not the active broker'
    throw new MusterError('NOT_SERVED', `${this.station.name} ${why}.`, ['Try again in a moment.'])
  }

  attributes(topic: string): TopicAttributes {
    return this.groups.attributes(topic)
  }

  subscribers(topic: string): readonly Subscription[] {
    return this.groups.get(topic)?.subscribers() ?? []
  }

  absent(topic: string): readonly string[] {
    const known = this.absentees.get(topic)
    if (known) return known
    const names = this.expected
      .on(topic)
      .filter(({name, instance}) => !this.holds(instance, topic) && !this.settings().bar(topic, name, instance))
      .map(({name}) => name)
      .sort()
    if (names.length > 0 || this.groups.get(topic)) this.absentees.set(topic, names)
    return names
  }

  refusePublisher(topic: string, name: string): MusterError | undefined {
    return refuseByRule(this.settings(), topic, name, 'publish')
  }

  watch(listener: DirectoryListener): void {
    this.listeners.push(listener)
  }

  /** It has subscribers, somebody expected, or settings. */
  knows(topic: string): boolean {
    return this.groups.get(topic) !== undefined || this.settings().topics.has(topic) || this.absent(topic).length > 0
  }

  topics(): string[] {
    const named = [...this.groups.all().map(({topic}) => topic), ...this.expected.topics(), ...this.settings().topics]
    return [...new Set(named)].filter((topic) => this.knows(topic)).sort()
  }

  registrant(instance: Instance): Registrant | undefined {
    return this.registrants.get(instance)
  }

  holds(instance: Instance, topic: string): boolean {
    return this.registrants.get(instance)?.subscriptions.has(topic) ?? false
  }

  wantsConnection({keepConnection, subscriptions}: Registrant): boolean {
    return keepConnection || [...subscriptions.values()].some((it) => this.groups.get(it.topic)?.primary === it)
  }

  disconnect(instance: Instance): void {
    const registrant = this.registrants.get(instance)
    registrant?.stream?.close()
    if (registrant) registrant.stream = undefined
  }

  admit(now: number, topic: string, application: Application, address: Address): void {
    const {name, instance, keepConnection, maxBodyBytes, resumable, multicast, returning} = application
    if (this.holds(instance, topic)) return
    const group = this.groups.open(topic)
    const joinedGroup = multicast && group.attributes.address !== undefined
    const subscription = {topic, name, instance, address, joinedGroup, maxBodyBytes, resumable}
    if (!this.registrants.has(instance)) {
      this.registrants.set(instance, {name, instance, keepConnection, subscriptions: new Map(), stream: undefined})
    }
    this.registrants.get(instance)!.subscriptions.set(topic, subscription)
    group.add(subscription)
    group.primary ??= subscription
    this.absentees.delete(topic)
    if (!returning) this.report(now, topic, topicEvent('topic-joined', topic, subscription))
    for (const listener of this.listeners) listener.joined?.(now, subscription)
  }

  /** Calls `done` once the subscription is gone. */
  beginLeaving(now: number, subscription: Subscription, done: (now: number) => void): void {
    this.groups.get(subscription.topic)?.markLeaving(subscription)
    const finishers = this.listeners.filter((listener) => listener.leaving)
    let unfinished = finishers.length + 1
    const finished = (at: number): void => {
      if (--unfinished > 0) return
      this.remove(at, subscription, 'left')
      done(at)
    }
    for (const listener of finishers) listener.leaving!(now, subscription, finished)
    finished(now)
  }

  excuse(instance: Instance, topic: string): void {
    this.expected.excuse(instance, topic)
    this.absentees.delete(topic)
  }

  remove(now: number, subscription: Subscription, reason: GoneReason): void {
    const {topic, instance} = subscription
    const registrant = this.registrants.get(instance)
    const group = this.groups.get(topic)
    if (!group || registrant?.subscriptions.get(topic) !== subscription) return
    registrant.subscriptions.delete(topic)
    if (registrant.subscriptions.size === 0) {
      this.registrants.delete(instance)
      registrant.stream?.close()
    }
    group.remove(subscription)
    this.absentees.delete(topic)
    if (reason === 'left') this.excuse(instance, topic)
    if (reason === 'left' || reason === 'evicted')
      this.report(now, topic, topicEvent(`topic-${reason}`, topic, subscription))
    if (group.primary === subscription) this.replacePrimary(now, group)
    for (const listener of this.listeners) listener.gone?.(now, subscription, reason)
    if (group.size === 0) this.groups.close(group)
  }

  appoint(now: number, subscription: Subscription): void {
    const group = this.groups.get(subscription.topic)
    if (!group?.isStaying(subscription) || group.primary === subscription) return
    group.primary = subscription
    this.announce(now, 'primary-changed', group.topic, subscription)
    if (!this.registrants.get(subscription.instance)?.stream) this.remind(subscription.address)
  }

  /** Reports what can happen more than once to the same member. */
  announce(now: number, type: TopicEvent['type'], topic: string, who: Pick<Peer, 'name' | 'instance'>): void {
    this.report(now, topic, topicEvent(type, topic, who, `${this.station.instance} ${this.occasions++}`))
  }

  membershipChanged(now: number): void {
    this.expected.refresh()
    this.absentees.clear()
    const active = this.membership.isSettled() && this.membership.activeBroker()?.instance === this.station.instance
    if (active && !this.isActive()) this.takeOver(now)
    if (!active && this.isActive()) this.standBy(now)
    for (const {name, instance, subscriptions} of this.registrants.values()) {
      const listed = this.membership.member(name)
      if (listed?.instance === instance) continue
      const left = this.membership.departed().some((peer) => peer.instance === instance && peer.cause === 'left')
      for (const it of subscriptions.values()) this.remove(now, it, left ? 'left' : listed ? 'restarted' : 'failed')
    }
    this.awaited = this.phase === 'gathering' ? this.membership.members().filter(({state}) => state === 'alive') : []
    this.serveIfGathered(now)
  }

  settingsChanged(now: number): void {
    this.absentees.clear()
    for (const group of this.groups.all()) {
      const {topic} = group
      if (this.groups.refresh(now, group))
        for (const listener of this.listeners) listener.attributesChanged?.(now, topic)
    }
    for (const {subscriptions} of this.registrants.values()) {
      for (const subscription of subscriptions.values()) {
        if (!this.settings().bar(subscription.topic, subscription.name, subscription.instance)) continue
        this.station.environment.counters.of(TOPIC_COUNTERS).evictions++
        this.remove(now, subscription, 'evicted')
        // It learns of its eviction when its next registration is refused.
        this.remind(subscription.address)
      }
    }
  }

  serveIfGathered(now: number): void {
    if (this.phase !== 'gathering') return
    while (this.awaited.length > 0 && !this.owesRegistration(this.awaited.at(-1)!)) this.awaited.pop()
    if (this.awaited.length === 0) this.enter(now, 'serving')
  }

  private owesRegistration({instance, topics}: Peer): boolean {
    return topics.some((topic) => !this.holds(instance, topic) && !this.expected.isExcused(instance, topic))
  }

  report(now: number, topic: string, event: TopicEvent): void {
    this.events.emit(now, topic, event)
    const group = this.groups.get(topic)
    if (group) this.groups.tell(now, group, event)
  }

  private replacePrimary(now: number, group: TopicGroup): void {
    group.primary = undefined
    // Others may have gone in the same view change, and are about to be removed too.
    const listed = group.subscribers().filter((it) => this.membership.member(it.name)?.instance === it.instance)
    const successor = listed.find(({name}) => this.membership.member(name)?.state === 'alive') ?? listed[0]
    if (successor) this.appoint(now, successor)
  }

  private takeOver(now: number): void {
    this.phase = 'gathering'
    const {timers} = this.station
    this.timers = [
      timers.at(now + REMINDER_MS, (at) => this.sweep(at)),
      timers.at(now + REGISTRATION_GRACE_MS, (at) => this.isServing() || this.enter(at, 'serving')),
    ]
  }

  private standBy(now: number): void {
    for (const cancel of this.timers) cancel()
    for (const {stream} of this.registrants.values()) stream?.close()
    this.registrants.clear()
    for (const group of this.groups.all()) this.groups.close(group)
    this.enter(now, 'standby')
  }

  private enter(now: number, phase: 'standby' | 'serving'): void {
    this.phase = phase
    for (const listener of this.listeners) listener.servingChanged?.(now)
  }

  /** A subscriber that the ring gave up for a while cannot know that it was dropped here. */
  private sweep(now: number): void {
    for (const peer of this.membership.members()) {
      const registrant = this.registrants.get(peer.instance)
      const wanted = registrant && this.wantsConnection(registrant)
      if (this.owesRegistration(peer) || (wanted && !registrant.stream)) this.remind(peer.address)
      if (!wanted) this.disconnect(peer.instance)
    }
    this.timers[0] = this.station.timers.at(now + REMINDER_MS, (at) => this.sweep(at))
  }

  private remind(address: Address): void {
    this.station.network.send(address, REGISTER_AGAIN, {})
  }
}
