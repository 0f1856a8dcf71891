import type {Tickable} from '../../io.js'
import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Address} from '../../wire/address.js'
import type {BodyOf} from '../../wire/message.js'
import {PROCLAIM, REFERRAL} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import type {Election} from '../leader/election.js'
import type {Source, Target} from '../transport/transport.js'
import type {ViewStore} from '../view/view-store.js'
import {Seeds} from './seeds.js'

const SEARCH_GAP_MS = 40
/** Counted in PROCLAIMs rather than time, so that a slow start does not cut the search short. */
const PROCLAIMS_BEFORE_FOUNDING = 5
export const HEARTBEATS_PER_PROCLAIM = 4
const CHECKS_BEFORE_FOUNDING_ANYWAY = 4

export type Proclamation = BodyOf<typeof PROCLAIM>

export function proclaimMs({timing}: Context): number {
  return HEARTBEATS_PER_PROCLAIM * timing.heartbeatMs
}

export interface DiscoverySink {
  /** Nobody has answered. */
  found(now: number): void
  /** Another view exists, so the leader of this one may be gone. */
  forked(now: number): void
}

/** Sends PROCLAIM: quickly while this member looks for a ring, then for ever to find other rings. */
export class Discovery implements Tickable {
  readonly seeds: Seeds
  private readonly approachedAtMs = new RecentMap<Address, number>(1000, LIMITS.members)
  private proclaimAtMs: number
  private proclaimsLeft = PROCLAIMS_BEFORE_FOUNDING

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly succession: Election,
    private readonly heldUntilMs: number,
    private readonly sink: DiscoverySink,
  ) {
    this.seeds = new Seeds(context, store)
    this.proclaimAtMs = heldUntilMs
    context.transport.on(REFERRAL, (now, {to, stamp, leader}) => {
      if (to !== context.instance || store.view.covers(stamp)) return
      this.keepLooking(now)
      this.approach(now, leader)
      sink.forked(now)
    })
  }

  get proclamation(): Proclamation {
    const {self, view} = this.store
    return {name: self.name, stamp: view.stamp, size: this.succession.isOrphaned ? 0 : view.alive.length}
  }

  /** There is a sign of a ring, so founding another would be hasty. The wait is bounded: a sign may be a replay. */
  keepLooking(now: number, forMs = 0): void {
    if (now > this.heldUntilMs + CHECKS_BEFORE_FOUNDING_ANYWAY * this.context.timing.checkMs) return
    this.proclaimsLeft = Math.max(this.proclaimsLeft, PROCLAIMS_BEFORE_FOUNDING + Math.ceil(forMs / SEARCH_GAP_MS))
  }

  /** Proclaims to somebody who is known to be there. */
  approach(now: number, to: Address | Source): void {
    const key = typeof to === 'string' ? to : to.address
    if (now < this.heldUntilMs || now < (this.approachedAtMs.get(now, key) ?? -Infinity) + SEARCH_GAP_MS) return
    this.approachedAtMs.set(now, key, now)
    this.context.transport.sendWithFallback(now, to, PROCLAIM, this.proclamation)
  }

  /** Proclaims to an address where anything or nothing may be. */
  greet(now: number, to: Target): void {
    if (now >= this.heldUntilMs) this.context.transport.send(now, to, PROCLAIM, this.proclamation)
  }

  hurry(now: number): void {
    this.proclaimAtMs = Math.max(now, this.heldUntilMs)
  }

  tick(now: number): void {
    const {context, store} = this
    if (!store.isFormed && this.proclaimsLeft-- === 0) this.sink.found(now)
    this.proclaimAtMs = now + (store.isFormed ? proclaimMs(context) : SEARCH_GAP_MS)
    this.seeds.eachPeer((at, address) => this.greet(at, address))
    if (store.isFormed && !store.isLeader) return
    context.transport.multicast(PROCLAIM, this.proclamation)
    for (const address of this.seeds.nextDeparted()) this.greet(now, address)
  }

  nextDeadline(): number {
    return this.proclaimAtMs
  }
}
