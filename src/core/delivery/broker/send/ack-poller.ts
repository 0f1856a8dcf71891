import {portOf} from '../../../wire/address.js'
import {type Ack, MAX_POLL_SLOTS, POLL, START} from '../../../wire/messages/delivery.js'
import type {TopicContext} from '../../policy.js'
import type {Ledger} from '../inflight-log.js'
import type {Destination} from '../receiver.js'
import type {Seating} from '../receiver-table.js'
import type {Sender} from './sender.js'

/** Longer than a subscriber holds back an acknowledgement that was not asked for. */
const FIRST_POLL_MS = 20
const MAX_POLL_MS = 250
const POLLS_BEFORE_CUT_OFF = 4
const DOUBTFUL_ANSWERS = 2
/** At 30% loss, chance alone does this once in 500,000 chases. */
const DEAF_ANSWERS = 11
const HEARING_TEST_MS = 1000
const OWN_PAUSE_MS = 500

/** Asks for the acknowledgements that are overdue, and finds who is deaf to the group and who has stopped. */
export class Chaser {
  dueAtMs = Infinity
  private hearingTestAtMs = 0

  constructor(
    private readonly context: TopicContext,
    private readonly seating: Seating,
    private readonly ledger: Ledger,
    private readonly sender: Sender,
  ) {}

  /** Something has gone out that should be acknowledged. */
  expectAnswers(now: number): void {
    this.dueAtMs = Math.min(this.dueAtMs, now + this.pollDelayMs(0))
  }

  /** Call before the acknowledgement is applied. */
  heard(now: number, destination: Destination, ack: Ack): void {
    const {window} = destination
    const progressed = ack.received > window.received || ack.processed > destination.processed
    if (progressed || ack.working) destination.stuckSinceMs = undefined
    if (destination.state === 'attached' && (progressed || ack.highest > window.highest)) {
      destination.pollsUnheeded = 0
      destination.pollAtMs = now + this.pollDelayMs(0)
      this.expectAnswers(now)
    }

    if (ack.heardGroup) destination.deafAnswers = 0
    else if (ack.poll === destination.chaseSerial) {
      destination.deafAnswers++
      destination.chaseSerial = -1
    }
    window.doubtful = destination.deafAnswers >= DOUBTFUL_ANSWERS
    if (destination.deaf !== destination.deafAnswers >= DEAF_ANSWERS) this.switchPath(destination)
  }

  /** Returns those that have made no progress for `patienceMs`, for all the chasing. */
  tick(now: number, patienceMs: (destination: Destination) => number): Destination[] {
    // A broker that was itself paused has not been listening.
    const wasPaused = now - this.dueAtMs > OWN_PAUSE_MS
    const stuck: Destination[] = []
    const due: Destination[] = []
    this.dueAtMs = Infinity
    for (const destination of this.seating.all()) {
      const owes = this.owes(destination)
      if (wasPaused || !owes) destination.stuckSinceMs = undefined
      if (!owes && destination.state === 'attached') continue
      if (owes) destination.stuckSinceMs ??= now
      if (now >= destination.pollAtMs) {
        const chased = destination.pollsUnheeded >= POLLS_BEFORE_CUT_OFF
        if (chased && now - (destination.stuckSinceMs ?? now) >= patienceMs(destination)) stuck.push(destination)
        else due.push(destination)
        destination.pollAtMs = now + this.pollDelayMs(++destination.pollsUnheeded)
      }
      this.dueAtMs = Math.min(this.dueAtMs, destination.pollAtMs)
    }
    this.poll(now, due)
    return stuck
  }

  private owes(destination: Destination): boolean {
    const {state, window} = destination
    if (state === 'lost') return false
    return state === 'away' || window.received < this.sender.sentTo(window) || this.ledger.awaitsProcessing(destination)
  }

  private pollDelayMs(pollsUnheeded: number): number {
    return Math.min(MAX_POLL_MS, FIRST_POLL_MS * 2 ** pollsUnheeded) + this.sender.spreadMs
  }

  /** The group is asked first, since a POLL there cannot overtake the data that it speaks of. */
  private poll(now: number, due: readonly Destination[]): void {
    const {context, sender} = this
    const {stream, network, counts, policy} = context
    const port = portOf(network.adapters[0]!.address)
    const serial = due.length > 0 ? ++sender.pollSerial : sender.pollSerial
    const inGroup = due.filter(({state, window}) => state === 'attached' && window.viaGroup).map(({slot}) => slot)
    const testHearing = now >= this.hearingTestAtMs && this.seating.served.some(({deaf}) => deaf)
    if (testHearing) this.hearingTestAtMs = now + HEARING_TEST_MS
    for (let at = 0; policy.address && at < Math.max(inGroup.length, Number(testHearing)); at += MAX_POLL_SLOTS) {
      const slots = inGroup.slice(at, at + MAX_POLL_SLOTS)
      const {groupSent: sent, spreadMs} = sender
      network.send(policy.address, POLL, {stream, port, serial, sent, slots, spreadMs, chase: false})
      counts.ackPolls++
    }

    for (const destination of due) {
      const {state, window, slot} = destination
      if (state === 'away') continue
      if (state === 'starting') network.send(window.address, START, destination.start)
      else if (state === 'lost' || !window.viaGroup || window.doubtful || destination.pollsUnheeded > 1) {
        const chase = state === 'attached' && window.viaGroup
        if (chase) destination.chaseSerial = serial
        const sent = state === 'lost' ? 0 : sender.sentTo(window)
        network.send(window.address, POLL, {stream, port, serial, sent, slots: [slot], spreadMs: 0, chase})
        counts.ackChases++
      }
    }
  }

  private switchPath(destination: Destination): void {
    const {context} = this
    destination.deaf = !destination.deaf
    this.seating.changed()
    if (!destination.deaf) return
    context.counts.deafSubscribers++
    context.warn(
      'DEAF_TO_MULTICAST',
      `${destination.name} does not hear ${context.policy.address}, so topic ${context.topic} goes to it by unicast.`,
      'Run `muster doctor` on its host. A switch with IGMP snooping and no querier is the usual cause.',
    )
  }
}
