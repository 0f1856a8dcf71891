import type {Tickable} from '../../io.js'
import {FAREWELL, LEAVE} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import type {FailureDetector} from '../detector/failure-detector.js'
import type {Heartbeats} from '../detector/heartbeats.js'
import {ROUNDS} from '../detector/suspicion.js'
import type {Election} from '../leader/election.js'
import type {Source} from '../transport/transport.js'
import {isPresent} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'

const GIVE_UP_MS = 1000

/** Clean goodbyes: this member's own, and those of others. */
export class Leave implements Tickable {
  isLeaving = false
  private waiting: ((now: number) => void)[] = []
  private sendAtMs = Infinity
  private giveUpAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly detector: FailureDetector,
    private readonly election: Election,
    private readonly heartbeats: Heartbeats,
  ) {
    context.transport.on(LEAVE, (now, {asks}, from) => this.onLeave(now, asks, from))
    context.transport.on(FAREWELL, (now, {to}) => to === context.instance && this.finish(now))
  }

  leave(now: number, done: (now: number) => void): void {
    this.isLeaving = true
    this.waiting.push(done)
    this.election.abstainUntil(Infinity)
    this.sendAtMs = now
    this.giveUpAtMs = Math.min(this.giveUpAtMs, now + GIVE_UP_MS)
  }

  /** The downstream neighbour is told too: should the leader be gone, it reports the goodbye rather than a crash. */
  tick(now: number): void {
    const {transport, timing} = this.context
    const nextLeader = this.election.nextLeader()
    this.sendAtMs = Math.min(this.giveUpAtMs, now + timing.checkMs / ROUNDS)
    transport.multicast(LEAVE, {asks: false})
    for (const neighbor of this.heartbeats.downstreamNeighbors) transport.send(now, neighbor, LEAVE, {asks: false})
    if (!nextLeader || now >= this.giveUpAtMs) return this.finish(now)
    transport.sendWithFallback(now, nextLeader, LEAVE, {asks: true})
    this.detector.suspect(now, nextLeader)
  }

  nextDeadline(): number {
    return this.sendAtMs
  }

  private onLeave(now: number, asks: boolean, from: Source): void {
    const {transport} = this.context
    const leaver = this.store.view.find(from.instance)
    if (isPresent(leaver)) this.detector.noteLeft(now, leaver)
    if (!asks) return
    if (!isPresent(leaver)) transport.send(now, from, FAREWELL, {to: from.instance})
    else if (this.isLeaving) transport.send(now, from, LEAVE, {asks: false})
  }

  private finish(now: number): void {
    this.sendAtMs = Infinity
    for (const done of this.waiting.splice(0)) done(now)
  }
}
