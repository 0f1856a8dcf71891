import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import {PROCLAIM} from '../../wire/messages/ring.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import type {FailureDetector} from '../detector/failure-detector.js'
import type {Heartbeats} from '../detector/heartbeats.js'
import type {Election} from '../leader/election.js'
import type {Source} from '../transport/transport.js'
import {isPresent, retires} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'
import type {Discovery, Proclamation} from './discovery.js'
import type {JoinCoordinator} from './join-coordinator.js'
import {superseded} from './rejections.js'

/** These first few in the order of succession stand in for a downstream neighbour that does not speak up. */
const DEPUTY_WITNESSES = 3
const CLAIMS_KEPT_MS = 5000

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
  private readonly claimants = new RecentMap<string, number>(CLAIMS_KEPT_MS, LIMITS.members)

  constructor(
    private readonly context: Context,
    private readonly parts: ProclaimParts,
  ) {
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
    if (claimsName && !this.witness(now, listed, from)) return
    if (isActing) this.meetAsLeader(now, theirs, from)
    else if (!from.group) store.refer(now, from)
    else if (listed?.instance === from.instance) store.observe(now, from, theirs.stamp)
  }

  /**
   * The three facts: it says that it is not in my ring, my view lists its name, and the instance differs.
   * False if that is for another member to report.
   */
  private witness(now: number, listed: MemberEntry, from: Source): boolean {
    const {store, detector, heartbeats} = this.parts
    const {instance, address, adapter} = from
    if (from.group && !heartbeats.isUpstream(listed)) {
      if (!store.view.succession.slice(0, DEPUTY_WITNESSES).includes(store.self)) return false
      // One PROCLAIM comes once on each adapter, so only another on the same one is a repeat.
      const isRepeat = this.claimants.get(now, `${instance} ${adapter}`) !== undefined
      this.claimants.set(now, `${instance} ${adapter}`, now)
      if (!isRepeat) return false
      if (!store.isLeader) store.refer(now, from)
    }
    detector.sight(now, listed, {instance, address, detectedBy: 'proclaim', witness: store.self.name})
    return true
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
