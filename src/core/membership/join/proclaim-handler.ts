import {PROCLAIM} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import type {FailureDetector} from '../detector/failure-detector.js'
import type {Heartbeats} from '../detector/heartbeats.js'
import {QuickRestartWitness} from '../detector/quick-restart.js'
import type {Election} from '../leader/election.js'
import type {Source} from '../transport/transport.js'
import {isPresent, retires} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'
import type {Discovery, Proclamation} from './discovery.js'
import type {JoinCoordinator} from './join-coordinator.js'
import {superseded} from './rejections.js'

export interface ProclaimParts {
  readonly store: ViewStore
  readonly detector: FailureDetector
  readonly heartbeats: Heartbeats
  readonly election: Election
  readonly joins: JoinCoordinator
  readonly discovery: Discovery
}

/** Decides what a PROCLAIM means to this member: a restart, a newcomer, a ring to take in, or one to join. */
export class ProclaimHandler {
  private readonly quickRestarts: QuickRestartWitness

  constructor(
    private readonly context: Context,
    private readonly parts: ProclaimParts,
  ) {
    this.quickRestarts = new QuickRestartWitness(parts)
    context.transport.on(PROCLAIM, (now, theirs, from) =>
      parts.store.isFormed ? this.meet(now, theirs, from) : this.meetWhileLooking(now, theirs, from),
    )
  }

  private meetWhileLooking(now: number, {stamp}: Proclamation, from: Source): void {
    const {discovery} = this.parts
    if (stamp.number > 0) discovery.keepLooking(now)
    else discovery.noteSearcher(now, from.instance)
    if (stamp.number > 0 || (!from.group && from.instance < this.context.instance)) discovery.approach(now, from)
  }

  private meet(now: number, theirs: Proclamation, from: Source): void {
    const {store, election, joins} = this.parts
    const listed = store.view.entries.get(theirs.name)
    const isActing = election.isActing(now)
    if (retires(listed, from.instance)) {
      if (isActing || !from.group) joins.reject(now, from, theirs.name, superseded(listed!))
      return
    }
    const claimsName =
      isPresent(listed) && listed.instance !== from.instance && listed.instance !== this.context.instance
    if (claimsName && !this.quickRestarts.witness(now, listed, from)) return
    if (isActing) return this.meetAsLeader(now, theirs, from)
    if (!from.group) store.refer(now, from)
    // The sender may have convicted this member, which without multicast has no other way to find that out.
    const isKnown = from.group ? listed?.instance === from.instance : store.view.isAlive(from.instance)
    if (isKnown) store.observe(now, from, theirs.stamp)
  }

  /** The larger ring takes in the smaller, so that fewer members change their leader. */
  private meetAsLeader(now: number, {stamp, size}: Proclamation, from: Source): void {
    const {store, joins, discovery} = this.parts
    const {view} = store
    if (view.covers(stamp)) {
      if (view.isAlive(from.instance)) store.serve(now, from, stamp)
      else joins.invite(now, from.instance, from, true)
    } else if (view.alive.length === size ? view.stamp.leader > stamp.leader : view.alive.length > size) {
      if (!joins.isMerging(stamp)) joins.invite(now, from.instance, from, false)
    } else {
      discovery.approach(now, from)
    }
  }
}
