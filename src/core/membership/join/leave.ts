import type {Timed} from '../../io.js'
import {FAREWELL, LEAVE} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import type {Checks} from '../detector/failure-detector.js'
import type {Heartbeats} from '../detector/heartbeats.js'
import {ROUNDS} from '../detector/suspicion.js'
import type {Succession} from '../leader/election.js'
import type {Sender} from '../transport/transport.js'
import {isPresent} from '../view/view.js'
import type {Replica} from '../view/view-store.js'

const GIVE_UP_MS = 1000

/** Clean goodbyes: this member's own, and those of others. */
export class Farewell implements Timed {
  isLeaving = false
  private waiting: ((now: number) => void)[] = []
  private sendAtMs = Infinity
  private giveUpAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly replica: Replica,
    private readonly checks: Checks,
    private readonly succession: Succession,
    private readonly heartbeats: Heartbeats,
  ) {
    context.courier.on(LEAVE, (now, {asks}, from) => this.onLeave(now, asks, from))
    context.courier.on(FAREWELL, (now, {to}) => to === context.instance && this.finish(now))
  }

  leave(now: number, done: (now: number) => void): void {
    this.isLeaving = true
    this.waiting.push(done)
    this.succession.abstainUntil(Infinity)
    this.sendAtMs = now
    this.giveUpAtMs = Math.min(this.giveUpAtMs, now + GIVE_UP_MS)
  }

  /** The downstream neighbour is told too: should the leader be gone, it reports the goodbye rather than a crash. */
  tick(now: number): void {
    const {courier, timing} = this.context
    const heir = this.succession.heir()
    this.sendAtMs = Math.min(this.giveUpAtMs, now + timing.checkMs / ROUNDS)
    courier.multicast(LEAVE, {asks: false})
    for (const neighbor of this.heartbeats.downstreamNeighbors) courier.send(now, neighbor, LEAVE, {asks: false})
    if (!heir || now >= this.giveUpAtMs) return this.finish(now)
    courier.insist(now, heir, LEAVE, {asks: true})
    this.checks.suspect(now, heir)
  }

  nextDeadline(): number {
    return this.sendAtMs
  }

  private onLeave(now: number, asks: boolean, from: Sender): void {
    const {courier} = this.context
    const leaver = this.replica.view.find(from.instance)
    if (isPresent(leaver)) this.checks.noteLeft(now, leaver)
    if (!asks) return
    if (!isPresent(leaver)) courier.send(now, from, FAREWELL, {to: from.instance})
    else if (this.isLeaving) courier.send(now, from, LEAVE, {asks: false})
  }

  private finish(now: number): void {
    this.sendAtMs = Infinity
    for (const done of this.waiting.splice(0)) done(now)
  }
}
