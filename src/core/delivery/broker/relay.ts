import {MusterError} from '../../errors.js'
import type {Origin, Stream, StreamListener, Timed} from '../../io.js'
import {LIMITS} from '../../limits.js'
import type {Station} from '../../node/endpoint.js'
import type {Directory, Riders, Subscription} from '../../topics/api.js'
import {type BodyOf, is, type Message, type MessageType} from '../../wire/message.js'
import {ACK, LAPSE, NAK, STARTED, STRAY} from '../../wire/messages/delivery.js'
import {BATCH, FILE, FILE_CHUNK, FILE_END, PUBLISH} from '../../wire/messages/publisher.js'
import type {Relay, TopicStats} from '../api.js'
import {RELAY_COUNTERS, type RelayCounts} from '../counters.js'
import {type Parcel, Session} from './publisher-session.js'
import type {Destination} from './receiver.js'
import {Scheduler} from './scheduler.js'
import {TopicRelay} from './topic-relay.js'

/** After this many the input is read again, so that bulk data delays neither acknowledgements nor heartbeats. */
const PACKETS_PER_TICK = 48
const REUNION_MS = 4000

/** The broker's side of multicast: takes publishers' streams, and gets what they send to each topic's subscribers. */
export function attachRelay(station: Station, directory: Directory, riders: Riders): Relay {
  return station.add(new BrokerRelay(station, directory, riders))
}

class BrokerRelay implements Relay, Timed {
  private readonly topics = new Map<string, TopicRelay>()
  private readonly bySlot = new Map<number, TopicRelay>()
  /** Topics that were joined before this broker began to serve. */
  private readonly awaited = new Set<string>()
  private readonly deadlines = new Map<TopicRelay, number>()
  private readonly scheduler = new Scheduler<TopicRelay>()
  private readonly counts: RelayCounts
  private earliestMs = Infinity
  private servingSinceMs = -Infinity
  private numbersIssued = 0

  constructor(
    private readonly station: Station,
    private readonly directory: Directory,
    private readonly riders: Riders,
  ) {
    this.counts = station.environment.counters.of(RELAY_COUNTERS)
    station.onStream(PUBLISH, (now, request, stream) => this.admit(now, request, stream))
    this.onFeedback(ACK, (topic, now, destination, ack) => topic.acknowledged(now, destination, ack))
    this.onFeedback(NAK, (topic, now, destination, nak) => topic.acknowledged(now, destination, nak))
    this.onFeedback(STARTED, (topic, now, destination, started) => topic.started(now, destination, started))
    this.onFeedback(LAPSE, (topic, now, destination, lapse) => topic.lapsed(now, destination, lapse))
    this.onFeedback(STRAY, (topic, now, destination) => topic.strayed(now, destination))
    directory.watch({
      joined: (now, subscription) => {
        if (directory.isServing()) this.serve(now, subscription.topic).attendance.join(now, subscription)
        else this.awaited.add(subscription.topic)
      },
      leaving: (now, subscription, finished) => {
        const [topic, destination] = this.find(subscription) ?? []
        if (topic && destination) topic.attendance.beginLeaving(now, destination, finished)
        else finished(now)
      },
      gone: (now, subscription, reason) => {
        const [topic, destination] = this.find(subscription) ?? []
        if (topic && destination) topic.attendance.depart(now, destination, reason)
      },
      attributesChanged: (_now, name) => {
        const topic = this.topics.get(name)
        if (!topic) return
        topic.context.policy = directory.attributes(name)
        topic.seating.changed()
        this.stir(topic)
      },
      servingChanged: (now) => (directory.isServing() ? this.beginServing(now) : this.stopServing()),
    })
  }

  stats(name: string): TopicStats {
    const topic = this.topics.get(name)
    if (!topic) return {messages: 0, bytes: 0, receivers: []}
    const receivers = topic.seating.served.map((destination) => ({
      name: destination.name,
      lagBytes: topic.lagBytes(destination),
      lagMessages: topic.ledger.mark - destination.processed,
      loss: destination.window.flight.loss,
      via: destination.window.viaGroup ? ('multicast' as const) : ('unicast' as const),
    }))
    return {messages: topic.launcher.messages, bytes: topic.launcher.bytes, receivers}
  }

  isCutOff({topic, name}: Subscription): boolean {
    return this.topics.get(topic)?.seating.named(name)?.state === 'lost'
  }

  nextDeadline(): number {
    return !this.scheduler.isIdle && this.station.network.backlogBytes() === 0 ? 0 : this.earliestMs
  }

  tick(now: number): void {
    const {scheduler, deadlines} = this
    const due = new Set(scheduler.contenders())
    for (const [topic, atMs] of deadlines) if (atMs <= now) due.add(topic)
    for (const topic of due) {
      topic.prepare(now)
      scheduler.offer(topic)
    }
    const {network} = this.station
    for (let turns = 0; turns < PACKETS_PER_TICK && !scheduler.isIdle && network.backlogBytes() === 0; turns++) {
      scheduler.turn(now)
    }
    for (const topic of due) {
      const atMs = topic.conclude(now)
      if (atMs < Infinity) deadlines.set(topic, atMs)
      else deadlines.delete(topic)
      if (atMs === Infinity && topic.isDeserted) this.retire(topic)
    }
    this.earliestMs = Infinity
    for (const atMs of deadlines.values()) this.earliestMs = Math.min(this.earliestMs, atMs)
  }

  private stir(topic: TopicRelay): TopicRelay {
    this.deadlines.set(topic, 0)
    this.earliestMs = 0
    return topic
  }

  private find({topic: name, name: subscriber, instance}: Subscription): [TopicRelay, Destination] | undefined {
    const topic = this.topics.get(name)
    const destination = topic?.seating.named(subscriber)
    return topic && destination?.addressee.instance === instance ? [this.stir(topic), destination] : undefined
  }

  private onFeedback<Body extends {readonly slot: number}>(
    type: MessageType<Body>,
    handle: (topic: TopicRelay, now: number, destination: Destination, body: Body) => void,
  ): void {
    this.station.onDatagram(type, (now, body, from: Origin) => {
      const topic = this.bySlot.get(body.slot)
      const destination = topic?.seating.inSlot(body.slot)
      if (topic && destination?.addressee.instance === from.instance) handle(this.stir(topic), now, destination, body)
      else this.counts.senselessFeedback++
    })
  }

  private admit(now: number, request: BodyOf<typeof PUBLISH>, stream: Stream): StreamListener {
    if (!this.directory.isServing() || this.awaitsSubscribers(now, request)) {
      throw new MusterError('NOT_SERVING', `${this.station.name} is not serving topics yet.`, ['Try again shortly.'])
    }
    const refusal = this.directory.refusePublisher(request.topic, request.name)
    if (refusal) throw refusal
    const topic = this.serve(now, request.topic)
    const session = new Session(stream, request, topic.context.policy.reliable && !request.unreliable)
    topic.open(now, session)
    return {
      message: (_at, message) => {
        const parcel = parcelOf(message)
        if (!parcel) return void this.counts.senselessFeedback++
        session.enqueue(parcel)
        this.stir(topic)
      },
      drained: () => session.drained(),
      closed: (at) => this.stir(topic).close(at, session),
    }
  }

  /** A broker that has just started may not have found the ring yet, where a publisher knows who is out there. */
  private awaitsSubscribers(now: number, {topic, resume}: BodyOf<typeof PUBLISH>): boolean {
    if (!resume || now >= this.servingSinceMs + REUNION_MS) return false
    const registered = new Set(this.directory.subscribers(topic).map(({name}) => name))
    return resume.owed.some(({name}) => !registered.has(name))
  }

  private serve(now: number, name: string): TopicRelay {
    const known = this.topics.get(name)
    if (known) return this.stir(known)
    const {station, directory} = this
    const topic: TopicRelay = new TopicRelay({
      topic: name,
      stream: ++this.numbersIssued,
      network: station.network,
      counts: this.counts,
      policy: directory.attributes(name),
      absent: () => directory.absent(name),
      stragglerBytes: () => this.stragglerBytes(),
      rider: (at) => this.riders.take(at, name),
      claimSlot: () => {
        this.bySlot.set(++this.numbersIssued, topic)
        return this.numbersIssued
      },
      releaseSlot: (slot) => this.bySlot.delete(slot),
      warn: (code, message, remedy) => station.warn(code, message, remedy),
    })
    this.topics.set(name, topic)
    for (const subscription of directory.subscribers(name)) topic.attendance.join(now, subscription)
    return this.stir(topic)
  }

  /** The topics that have stragglers share one allowance. */
  private stragglerBytes(): number {
    const keeping = [...this.deadlines.keys()].filter((topic) => topic.keepsForStragglers)
    return LIMITS.stragglerBytes / Math.max(1, keeping.length)
  }

  /** Keeps a topic that nobody uses, for its totals and its numbering, only while there are few topics. */
  private retire(topic: TopicRelay): void {
    if (this.topics.size > LIMITS.topicsPerBroker) this.topics.delete(topic.context.topic)
  }

  private beginServing(now: number): void {
    this.servingSinceMs = now
    for (const name of this.awaited) this.serve(now, name)
    this.awaited.clear()
  }

  private stopServing(): void {
    for (const topic of this.topics.values()) {
      this.scheduler.withdraw(topic)
      for (const {stream} of topic.launcher.sessions) stream.close()
    }
    for (const state of [this.topics, this.bySlot, this.deadlines]) state.clear()
  }
}

function parcelOf(message: Message): Parcel | undefined {
  if (is(message, BATCH)) return {kind: 'messages', batch: message.body}
  if (is(message, FILE)) return {kind: 'file', file: message.body}
  if (is(message, FILE_CHUNK)) return {kind: 'chunk', chunk: message.body}
  return is(message, FILE_END) ? {kind: 'end', sha256: message.body.sha256} : undefined
}
