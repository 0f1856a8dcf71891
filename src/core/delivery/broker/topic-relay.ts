import {Pacer} from '../../util/pacer.js'
import type {BodyOf} from '../../wire/message.js'
import {type Ack, type LAPSE, LAPSE_NOTED} from '../../wire/messages/delivery.js'
import {type Progress, PUBLISH_ACCEPTED} from '../../wire/messages/publisher.js'
import type {TopicContext} from '../policy.js'
import {Handover} from './failover-gaps.js'
import {Ledger} from './inflight-log.js'
import type {Session} from './publisher-session.js'
import type {Destination, Started} from './receiver.js'
import {Attendance} from './receiver-lifecycle.js'
import {Seating} from './receiver-table.js'
import type {Contender} from './scheduler.js'
import {Chaser} from './send/ack-poller.js'
import {Sender} from './send/sender.js'
import {LooseSender} from './send/unreliable-sender.js'
import {Launcher} from './sequencer.js'

/** A new broker waits this long for its subscribers to say which sequence number comes next. */
const NUMBERING_WAIT_MS = 500
/** One that holds up the stream is cut off while the publisher still has the patience to serve the rest. */
const SHARE_OF_PUBLISHER_TIMEOUT = 0.7
const STRAGGLERS_NAMED = 5

/** One topic at the active broker. Input only changes state; `prepare`, `sendOne` and `conclude` then act on it. */
export class TopicRelay implements Contender {
  readonly seating: Seating
  readonly attendance: Attendance
  readonly launcher: Launcher
  readonly ledger: Ledger
  readonly sender: Sender
  private readonly loose: LooseSender
  private readonly chaser: Chaser
  private readonly handover = new Handover()
  private readonly pacer = new Pacer()
  private advances = 0
  private numberedAtMs = Infinity

  constructor(readonly context: TopicContext) {
    this.sender = new Sender(context)
    this.loose = new LooseSender(context, this.sender)
    this.ledger = new Ledger(this.sender.log)
    this.seating = new Seating(context, this.sender, this.ledger)
    this.launcher = new Launcher(context, this.seating, this.ledger, this.sender, this.loose)
    this.chaser = new Chaser(context, this.seating, this.ledger, this.sender)
    this.attendance = new Attendance(context, this.seating, this.ledger, this.launcher, this.chaser)
  }

  get priority(): number {
    return this.context.policy.priority
  }

  get keepsForStragglers(): boolean {
    const {log} = this.sender
    return log.memoryFrom(log.first) > 2 * this.context.policy.windowBytes
  }

  get isDeserted(): boolean {
    return this.launcher.sessions.size === 0 && this.seating.served.length === 0
  }

  open(now: number, session: Session): void {
    for (const other of this.launcher.sessions) if (other.author.id === session.author.id) this.close(now, other)
    this.launcher.sessions.add(session)
    this.handover.publisherCame(now, session)
    session.stream.send(PUBLISH_ACCEPTED, {reliable: session.reliable, rollCall: this.seating.rollCall(now, true)})
  }

  close(now: number, session: Session): void {
    if (!session.open) return
    session.stream.close()
    this.seating.arrange()
    this.launcher.close(session)
    this.handover.publisherWent(now, session)
    for (const leaver of this.seating.leavers) this.attendance.checkDrained(now, leaver)
  }

  started(now: number, destination: Destination, started: Started): void {
    if (destination.state !== 'starting') return
    destination.state = 'attached'
    destination.pollsUnheeded = 0
    destination.window.excuseLossesBelow(this.sender.sentTo(destination.window))
    this.handover.report(now, destination, started)
    this.ledger.sequence = Math.max(this.ledger.sequence, started.previous?.sequence ?? 0)
  }

  acknowledged(now: number, destination: Destination, ack: Ack): void {
    const {counts} = this.context
    const {state, window} = destination
    if (ack.number <= destination.lastAck || ack.processed > this.ledger.mark) return void counts.senselessFeedback++
    destination.lastAck = ack.number
    if (state === 'lost') return ack.idle ? this.attendance.reseat(now, destination) : undefined

    if (ack.holes.length > 0) counts.naksReceived++
    if (ack.received > window.received) this.advances++
    this.chaser.heard(now, destination, ack)
    if (!this.sender.acknowledge(now, window, ack)) return void counts.senselessFeedback++
    this.ledger.settle(destination, ack.processed)
    this.attendance.checkDrained(now, destination)
  }

  lapsed(now: number, destination: Destination, {slot, from, to, lapse}: BodyOf<typeof LAPSE>): void {
    const {network, stream, counts} = this.context
    if (from >= to || to > this.ledger.mark) return void counts.senselessFeedback++
    network.send(destination.window.address, LAPSE_NOTED, {stream, slot, to})
    if (destination.state === 'lost' || to <= destination.processed) return
    destination.stuckSinceMs = undefined
    this.ledger.settle(destination, from)
    this.ledger.settle(destination, to, lapse)
    this.attendance.checkDrained(now, destination)
  }

  strayed(now: number, destination: Destination): void {
    if (destination.state === 'attached' || destination.state === 'lost') this.attendance.reseat(now, destination)
  }

  prepare(now: number): void {
    const {seating, attendance} = this
    seating.arrange()
    if (now >= this.chaser.dueAtMs) {
      for (const stuck of this.chaser.tick(now, (destination) => this.patienceMs(destination))) {
        attendance.cutOff(now, stuck, 'it has made no progress in time')
      }
    }
    for (const debt of this.handover.newDebts(seating.served)) this.launcher.launchOwed(...debt)
    if (now >= this.handover.dueAtMs) {
      for (const destination of this.handover.tick(now, seating.served)) {
        this.launcher.launchGap(destination, destination.previous?.sequence ?? destination.start.sequence, false)
      }
    }
    this.free(now)
    if (this.knowsNumbering(now)) this.launcher.launchWhatFits(now)
    if (seating.served.length === 0) this.free(now)
  }

  sendOne(now: number): number {
    if (now < this.pacer.readyAtMs) return 0
    let bytes = this.transmit(now)
    if (bytes === 0 && this.knowsNumbering(now) && this.launcher.launchWhatFits(now)) bytes = this.transmit(now)
    const {rateBytesPerSecond} = this.context.policy
    if (rateBytesPerSecond < Infinity) this.pacer.spend(now, bytes, rateBytesPerSecond)
    return bytes
  }

  /** Reports to the publishers. Returns when this topic next needs attention, if no input comes first. */
  conclude(now: number): number {
    let dueAtMs = Math.min(this.numberedAtMs, this.chaser.dueAtMs, this.handover.dueAtMs)
    for (const session of this.launcher.sessions) {
      // One that has sent nothing yet may be waiting for subscribers.
      if (session.launched === 0) session.announce(this.seating.rollCall(now))
      if (now >= session.reportAtMs) session.report(now, this.advances, () => this.stragglers())
      if (session.isDeaf) this.close(now, session)
      dueAtMs = Math.min(dueAtMs, session.reportAtMs)
    }
    // A time that has passed means that the topic is with the scheduler, which needs no reminder.
    const {readyAtMs} = this.pacer
    for (const atMs of [readyAtMs, this.sender.repairDueAtMs(), this.loose.dueAtMs()]) {
      if (atMs > now) dueAtMs = Math.min(dueAtMs, atMs)
    }
    return dueAtMs
  }

  lagBytes({window}: Destination): number {
    return this.sender.log.bytesFrom(window.received)
  }

  private transmit(now: number): number {
    const looseBytes = this.loose.sendOne(now)
    if (looseBytes > 0) return looseBytes
    const bytes = this.sender.sendOne(now)
    if (bytes > 0) this.chaser.expectAnswers(now)
    return bytes
  }

  /** Frees what all have acknowledged, after cutting off whoever alone makes the broker keep too much. */
  private free(now: number): void {
    const {seating, sender, context} = this
    if (this.keepsForStragglers) {
      // Measured from the leader, since one large message puts everybody far behind the end of the log.
      const furthest = seating.served.reduce((most, {window}) => Math.max(most, window.received), 0)
      const allowance = Math.max(2 * context.policy.windowBytes, context.stragglerBytes())
      const limit = sender.log.memoryFrom(furthest) + allowance
      for (const destination of seating.served) {
        if (sender.log.memoryFrom(destination.window.received) <= limit) continue
        this.attendance.cutOff(now, destination, 'it has fallen too far behind')
      }
    }
    this.ledger.dropBefore(seating.served.reduce((least, {cursor}) => Math.min(least, cursor), Infinity))
    sender.trim()
  }

  private knowsNumbering(now: number): boolean {
    this.numberedAtMs = Infinity
    if (this.launcher.messages > 0) return true
    const starting = this.seating.served.find(({state}) => state === 'starting')
    if (!starting || now >= starting.seatedAtMs + NUMBERING_WAIT_MS) return true
    this.numberedAtMs = starting.seatedAtMs + NUMBERING_WAIT_MS
    return false
  }

  private patienceMs({window}: Destination): number {
    let patienceMs = this.context.policy.ackTimeoutMs
    if (window.limit > this.sender.sentTo(window)) return patienceMs
    for (const {timeoutMs} of this.launcher.sessions) {
      patienceMs = Math.min(patienceMs, SHARE_OF_PUBLISHER_TIMEOUT * timeoutMs)
    }
    return patienceMs
  }

  private stragglers(): Progress['stragglers'] {
    return this.seating.served
      .map((destination) => ({name: destination.name, lagBytes: this.lagBytes(destination)}))
      .filter(({lagBytes}) => lagBytes > this.context.policy.windowBytes / 2)
      .sort((a, b) => b.lagBytes - a.lagBytes)
      .slice(0, STRAGGLERS_NAMED)
  }
}
