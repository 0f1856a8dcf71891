import type {Origin, Timed} from '../../io.js'
import {LIMITS} from '../../limits.js'
import type {Station} from '../../node/endpoint.js'
import type {Admission, Admissions, RiderHandler} from '../../topics/api.js'
import {hostOf} from '../../wire/address.js'
import type {Instance} from '../../wire/fields.js'
import {DATA, LAPSE_NOTED, LOOSE, POLL, REPAIR, START, STRAY} from '../../wire/messages/delivery.js'
import type {Consumer} from '../api.js'
import type {Start} from '../broker/receiver.js'
import {RECEPTION_COUNTERS} from '../counters.js'
import type {Inlet, InletContext} from './stream-receiver.js'
import {TopicReception} from './topic-reception.js'

/** A subscriber's side of multicast: receives each admitted topic, and hands its messages to the consumer. */
export function attachReception(
  station: Station,
  admissions: Admissions,
  consumer: Consumer,
  onRider: RiderHandler,
): void {
  station.add(new Reception(station, admissions, consumer, onRider))
}

class Reception implements Timed {
  private readonly topics = new Map<string, TopicReception>()
  /** Two brokers may use one stream number, so a packet's sender decides between these. */
  private byStream = new Map<number, Inlet[]>()
  /** A START can overtake the admission that it follows from. */
  private readonly earlyStarts = new Map<string, {readonly start: Start; readonly broker: Instance}>()
  /** Brokers that have come back into the ring, or into it by a merge. */
  private readonly rejoined = new Set<Instance>()
  private readonly context: InletContext
  private earliestMs = Infinity

  constructor(
    private readonly station: Station,
    private readonly admissions: Admissions,
    private readonly consumer: Consumer,
    onRider: RiderHandler,
  ) {
    this.context = {
      network: station.network,
      counts: station.environment.counters.of(RECEPTION_COUNTERS),
      random: () => station.environment.random(),
      isWorking: () => consumer.isWorking?.() ?? false,
      wakeAt: (atMs) => (this.earliestMs = Math.min(this.earliestMs, atMs)),
    }
    station.onDatagram(DATA, (now, data, from) => {
      const inlet = this.inletOf(data.stream, from)
      if (inlet && data.rider) onRider(now, inlet.start.topic, Buffer.from(data.rider), from.instance)
      inlet?.data(now, data, from.group !== undefined)
    })
    station.onDatagram(REPAIR, (now, repair, from) => {
      this.inletOf(repair.stream, from)?.repair(now, repair, from.group !== undefined)
    })
    station.onDatagram(LOOSE, (now, loose, from) => this.inletOf(loose.stream, from)?.loose(now, loose))
    station.onDatagram(LAPSE_NOTED, (now, {stream, slot, to}, from) => {
      const inlet = this.inletOf(stream, from)
      if (inlet?.start.slot === slot) inlet.lapseNoted(now, to)
    })
    station.onDatagram(POLL, (now, poll, from) => {
      const inlet = this.inletOf(poll.stream, from)
      const [slot] = poll.slots
      inlet?.poll(now, poll, from.group !== undefined)
      if (from.group || slot === undefined || (inlet?.start.slot === slot && !inlet.broken)) return
      station.network.send(`${hostOf(from.address)}:${poll.port}`, STRAY, {slot}, from.adapter)
    })
    station.onDatagram(START, (now, start, from) => this.start(now, start, from.instance))
    this.noteSplits()
    admissions.watch({
      admitted: (now, admission) => this.admitted(now, admission),
      ended: (now, topic, reason) => {
        this.topics.get(topic)?.end(now, reason === 'evicted')
        this.topics.delete(topic)
        this.index()
      },
    })
  }

  nextDeadline(): number {
    return this.earliestMs
  }

  tick(now: number): void {
    this.earliestMs = Infinity
    for (const {inlet} of this.topics.values()) {
      inlet?.tick(now)
      this.earliestMs = Math.min(this.earliestMs, inlet?.dueAtMs ?? Infinity)
    }
  }

  private inletOf(stream: number, {instance}: Origin): Inlet | undefined {
    for (const inlet of this.byStream.get(stream) ?? []) if (inlet.broker.instance === instance) return inlet
    this.context.counts.senselessData++
    return undefined
  }

  private admitted(now: number, {topic, broker, attributes}: Admission): void {
    if (!this.topics.has(topic)) this.topics.set(topic, new TopicReception(topic, now, this.consumer, this.context))
    this.topics.get(topic)!.admitted(broker, attributes)
    const early = this.earlyStarts.get(topic)
    this.earlyStarts.delete(topic)
    if (early) this.start(now, early.start, early.broker)
  }

  private start(now: number, start: Start, broker: Instance): void {
    if (start.subscriber !== this.station.instance) return
    const admission = this.admissions.admission(start.topic)
    const topic = this.topics.get(start.topic)
    if (!topic || admission?.broker.instance !== broker) {
      if (this.earlyStarts.size < LIMITS.topicsPerSubscriber) this.earlyStarts.set(start.topic, {start, broker})
      return
    }
    topic.start(now, start, admission.broker, admission.attributes, this.rejoined.has(broker))
    this.index()
  }

  /** A broker from the far side of a split may have taken over from one that published there unheard. */
  private noteSplits(): void {
    const unreachable = new Set<string>()
    this.station.onEvent((_now, event) => {
      if (event.type === 'failed' && event.cause === 'unreachable') unreachable.add(event.member)
      const back = event.type === 'recovered' || (event.type === 'restarted' && event.detectedBy === 'merge')
      if (back && unreachable.delete(event.member)) this.rejoined.add(event.instance)
      for (const set of [unreachable, this.rejoined]) {
        if (set.size > LIMITS.members) set.delete(set.values().next().value!)
      }
    })
  }

  private index(): void {
    this.byStream = new Map()
    for (const {inlet} of this.topics.values()) {
      if (inlet) this.byStream.set(inlet.start.stream, [...(this.byStream.get(inlet.start.stream) ?? []), inlet])
    }
  }
}
