import type {Instance} from '../../wire/fields.js'
import {MAX_LINEAGE, MAX_OWED, STARTED, STRAY} from '../../wire/messages/delivery.js'
import type {Previous, Start} from '../broker/receiver.js'
import type {Consumer} from '../consumer.js'
import type {Policy} from '../policy.js'
import {Deliveries} from './dispatcher.js'
import {Inlet, type InletContext} from './stream-receiver.js'

const MAX_BROKERS = 64

/** One topic at a subscriber, from slot to slot and broker to broker. Decides what each change has cost it. */
export class TopicReception {
  inlet: Inlet | undefined
  private readonly deliveries: Deliveries
  private readonly lastSlots = new Map<Instance, number>()
  /** As it was at the last change of broker. */
  private previous: Previous | null = null
  private changedAtMs = 0

  constructor(
    topic: string,
    private readonly subscribedAtMs: number,
    consumer: Consumer,
    private readonly context: InletContext,
  ) {
    this.deliveries = new Deliveries(topic, consumer, context.counts, (now) => this.inlet?.drain(now))
  }

  /** `afterSplit`: this subscriber and that broker have been out of each other's ring. */
  start(now: number, start: Start, broker: Inlet['broker'], policy: Policy, afterSplit: boolean): void {
    const lastSlot = this.lastSlots.get(broker.instance) ?? -1
    const isCurrent = this.inlet?.broker.instance === broker.instance && this.inlet.start.slot === start.slot
    if (start.slot <= lastSlot && !isCurrent) return
    if (!isCurrent) {
      this.lastSlots.set(broker.instance, start.slot)
      if (this.lastSlots.size > MAX_BROKERS) this.lastSlots.delete(this.lastSlots.keys().next().value!)
      this.leaveInlet(now, start, broker.instance, afterSplit)
      this.inlet = new Inlet(start, broker, this.deliveries, this.context)
      this.inlet.configure(policy)
      this.deliveries.broker = broker.instance
      this.deliveries.firstPassedOver = Infinity
    }
    const subscribedForMs = Math.round(now - this.subscribedAtMs)
    this.context.network.send(broker.address, STARTED, {
      slot: start.slot,
      subscribedForMs,
      previous: this.previousAt(now),
    })
  }

  /** A broker that this subscriber is back with may think that it never left. */
  admitted(broker: Inlet['broker'], policy: Policy): void {
    const slot = this.lastSlots.get(broker.instance)
    if (this.inlet?.broker.instance === broker.instance) this.inlet.configure(policy)
    else if (slot !== undefined) this.context.network.send(broker.address, STRAY, {slot})
  }

  /** Nothing more will come. An eviction cuts short whatever was on its way. */
  end(now: number, evicted: boolean): void {
    const {inlet, deliveries} = this
    inlet?.close()
    this.inlet = undefined
    const cutShort = deliveries.abortFiles()
    if (evicted) deliveries.gap(now, Math.min(deliveries.nextSequence, ...cutShort), null)
  }

  private previousAt(now: number): Previous | null {
    const {previous} = this
    const sinceMs = Math.round(now - this.changedAtMs)
    return (
      previous && {
        ...previous,
        positions: previous.positions.map(([id, next, broker, sequence, agoMs]) => [
          id,
          next,
          broker,
          sequence,
          agoMs + sinceMs,
        ]),
      }
    )
  }

  private leaveInlet(now: number, start: Start, broker: Instance, afterSplit: boolean): void {
    const {inlet: old, deliveries} = this
    const {sequence, missedFrom} = start
    old?.close()
    const cutShort = deliveries.abortFiles()
    const sameStream = old?.broker.instance === broker && old.start.stream === start.stream

    if (old && !sameStream) {
      const {nextSequence} = deliveries
      const brokers: Previous['brokers'] = [...(this.previous?.brokers ?? []), [old.broker.instance, nextSequence]]
      if (brokers.length > MAX_LINEAGE) brokers.shift()
      const others = brokers.map(([instance]) => (instance === broker ? 'this one' : instance))
      // A broker that has only now taken over has sent nothing, and the publishers will bring it what is unfinished.
      const owed = deliveries.stillOwed()
      const toldOfGap = start.midStream || afterSplit || owed.length > MAX_OWED
      this.previous = {
        sequence: nextSequence,
        behind: old.isBehind,
        toldOfGap,
        brokers,
        positions: deliveries.positions(now, others),
        owed: owed.slice(0, MAX_OWED),
      }
      this.changedAtMs = now
      if (toldOfGap) deliveries.gap(now, Math.min(nextSequence, ...cutShort), null)
      return
    }
    if (missedFrom !== null) {
      // One that the broker has dropped may still hear the group, and get all that is for everybody.
      const firstLacking = Math.min(deliveries.nextSequence, deliveries.firstPassedOver)
      const narrowed = sameStream && start.inOrder ? Math.max(missedFrom, firstLacking) : missedFrom
      const from = Math.min(narrowed, ...cutShort)
      if (from < sequence) deliveries.gap(now, from, sequence - 1)
    }
    deliveries.nextSequence = Math.max(deliveries.nextSequence, sequence)
  }
}
