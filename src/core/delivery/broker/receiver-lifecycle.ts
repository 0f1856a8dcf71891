import {START} from '../../wire/messages/delivery.js'
import type {Addressee, TopicContext} from '../policy.js'
import type {Lapse} from '../receipt.js'
import type {Ledger} from './inflight-log.js'
import type {Destination} from './receiver.js'
import type {Seating} from './receiver-table.js'
import type {Chaser} from './send/ack-poller.js'
import type {Launcher} from './sequencer.js'

export type Departure = 'left' | 'failed' | 'restarted' | 'evicted'

/** What becomes of a destination, and of the messages in flight to it, as it comes, goes or falls behind. */
export class Attendance {
  constructor(
    private readonly context: TopicContext,
    private readonly seating: Seating,
    private readonly ledger: Ledger,
    private readonly launcher: Launcher,
    private readonly chaser: Chaser,
  ) {}

  join(now: number, addressee: Addressee): void {
    const former = this.seating.named(addressee.name)
    if (former?.addressee.instance === addressee.instance && former.state !== 'away') return
    if (former && former.state !== 'away') this.depart(now, former, 'restarted')
    let held = this.seating.named(addressee.name)
    if (held && !addressee.resumable) held = void this.depart(now, held, 'failed')

    const heir = this.seat(now, addressee)
    if (!held) return
    this.launcher.replay(held, heir)
    this.context.counts.subscribersResumed++
  }

  beginLeaving(now: number, destination: Destination, finished: (now: number) => void): void {
    destination.leaving = true
    destination.onDrained = finished
    this.seating.changed()
    this.checkDrained(now, destination)
  }

  checkDrained(now: number, destination: Destination): void {
    const {onDrained} = destination
    if (!onDrained) return
    const inFlight = [this.ledger.unsettled(destination), this.launcher.transfersTo(destination)]
    if (destination.state !== 'lost' && inFlight.some((items) => !items.next().done)) return
    destination.onDrained = undefined
    onDrained(now)
  }

  depart(now: number, destination: Destination, reason: Departure): void {
    const {state, addressee, leaving} = destination
    if (reason === 'restarted' && addressee.resumable && state !== 'lost' && !leaving) {
      destination.awayAtMark = Math.min(destination.awayAtMark, this.ledger.mark)
      if (state === 'starting') this.carryUntoldGap(destination)
      destination.state = 'away'
      destination.stuckSinceMs = undefined
      return this.chaser.expectAnswers(now)
    }
    const forGood = reason === 'left' || reason === 'evicted'
    this.writeOff(destination, {reason: forGood ? 'left' : 'failed'})
    this.seating.remove(destination)
    if (forGood) this.seating.forgive(destination.name)
  }

  /** Stops waiting for it. It keeps its slot, so that it can be asked whether it is ready to go on. */
  cutOff(now: number, destination: Destination, why: string): void {
    if (destination.state === 'away') return this.depart(now, destination, 'failed')
    const {context} = this
    this.writeOff(destination, {reason: 'timeout'})
    destination.state = 'lost'
    destination.window.close()
    this.seating.changed()
    this.chaser.expectAnswers(now)
    context.counts.subscribersCutOff++
    context.warn(
      'SUBSCRIBER_CUT_OFF',
      `${destination.name} is cut off from topic ${context.topic}: ${why}.`,
      'It rejoins, with a gap, when it is ready. If it is only slow, raise ack-timeout with `muster topic set`.',
    )
    this.checkDrained(now, destination)
  }

  /** Starts the same run afresh at the head of the stream, with what is still in flight to it or else a gap. */
  reseat(now: number, destination: Destination): void {
    const {state, leaving, catchingUp, addressee} = destination
    // One that strays again in the slot where it had to catch up might otherwise be sent the same for ever.
    const replay = state === 'attached' && !leaving && !catchingUp
    if (!replay) this.writeOff(destination, {reason: 'timeout'})
    if (leaving) return this.checkDrained(now, destination)
    const heir = this.seat(now, addressee)
    destination.awayAtMark = 0
    if (replay) this.launcher.replay(destination, heir)
  }

  private seat(now: number, addressee: Addressee): Destination {
    const destination = this.seating.seat(now, addressee, this.launcher.messages > 0)
    this.context.network.send(addressee.address, START, destination.start)
    this.chaser.expectAnswers(now)
    return destination
  }

  private writeOff(destination: Destination, lapse: Lapse): void {
    if (destination.state === 'lost') return
    this.carryUntoldGap(destination)
    const from = this.launcher.writeOff(destination, lapse)
    this.seating.noteMissed(destination.name, from, !destination.catchingUp)
  }

  private carryUntoldGap({state, name, start}: Destination): void {
    if (state === 'starting' && start.missedFrom !== null) this.seating.noteMissed(name, start.missedFrom, false)
  }
}
