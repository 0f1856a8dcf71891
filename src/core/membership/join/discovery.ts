import type {Tickable} from '../../io.js'
import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Address} from '../../wire/address.js'
import type {Instance} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import {CHANGES, PROCLAIM, REFERRAL} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import type {Election} from '../leader/election.js'
import {MAX_SLOWNESS} from '../local-health.js'
import type {Source, Target} from '../transport/transport.js'
import type {ViewStore} from '../view/view-store.js'
import {Seeds} from './seeds.js'

const SEARCH_GAP_MS = 40
const LONGEST_SEARCH_GAP_MS = 4000
/** Counted in PROCLAIMs rather than time, so that a slow start does not cut the search short. */
const PROCLAIMS_BEFORE_FOUNDING = 5
/** In a larger crowd each searcher proclaims more rarely, so that all together send no more than this many would. */
const SEARCHERS_AT_FULL_PACE = 2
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
  private readonly approachedAtMs = new RecentMap<Address, number>(10_000, LIMITS.members)
  /** Who else was heard looking for a ring. */
  private readonly searchers = new Set<Instance>()
  private defersToSearcher = false
  private proclaimAtMs: number
  private proclaimsLeft = PROCLAIMS_BEFORE_FOUNDING

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly election: Election,
    private readonly heldUntilMs: number,
    private readonly sink: DiscoverySink,
  ) {
    this.seeds = new Seeds(context, store)
    this.proclaimAtMs = heldUntilMs
    context.transport.on(CHANGES, (now) => this.keepLooking(now))
    context.transport.on(REFERRAL, (now, {to, stamp, leader}) => {
      if (to !== context.instance || store.view.covers(stamp)) return
      this.keepLooking(now)
      this.approach(now, leader)
      sink.forked(now)
    })
  }

  get proclamation(): Proclamation {
    const {self, view} = this.store
    return {name: self.name, stamp: view.stamp, size: this.election.isOrphaned ? 0 : view.alive.length}
  }

  /** There is a sign of a ring, so founding another would be hasty. The wait is bounded: a sign may be a replay. */
  keepLooking(now: number, forMs = 0): void {
    const {timing, health} = this.context
    const patienceMs =
      CHECKS_BEFORE_FOUNDING_ANYWAY * timing.checkMs * Math.min(MAX_SLOWNESS, health.slowness * this.crowding)
    if (now > this.heldUntilMs + patienceMs) return
    const proclaims = PROCLAIMS_BEFORE_FOUNDING + Math.ceil(forMs / this.searchGapMs)
    this.proclaimsLeft = Math.max(this.proclaimsLeft, proclaims)
  }

  /** Of several that start together, the one with the highest instance founds the ring. */
  noteSearcher(now: number, instance: Instance): void {
    if (this.searchers.size < LIMITS.members) this.searchers.add(instance)
    if (instance < this.context.instance) return
    this.defersToSearcher = true
    this.keepLooking(now)
  }

  /** Proclaims to somebody who is known to be there. */
  approach(now: number, to: Address | Source): void {
    const key = typeof to === 'string' ? to : to.address
    if (now < this.heldUntilMs || now < (this.approachedAtMs.get(now, key) ?? -Infinity) + this.searchGapMs) return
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
    if (!store.isFormed && this.proclaimsLeft === 0) this.sink.found(now)
    if (store.isFormed) {
      this.searchers.clear()
      this.proclaimAtMs = now + proclaimMs(context)
    } else {
      this.proclaimsLeft--
      const jitter = this.defersToSearcher ? 0.75 + context.environment.random() / 2 : 1
      this.proclaimAtMs = now + this.searchGapMs * jitter
    }
    this.seeds.eachPeer((at, address) => this.greet(at, address))
    if (store.isFormed && !store.isLeader) return
    context.transport.multicast(PROCLAIM, this.proclamation)
    for (const address of this.seeds.nextDeparted()) this.greet(now, address)
  }

  nextDeadline(): number {
    return this.proclaimAtMs
  }

  /** Everybody hears every PROCLAIM, so at a fixed pace their cost would grow as the square of the crowd. */
  private get crowding(): number {
    return this.defersToSearcher ? Math.max(1, this.searchers.size / SEARCHERS_AT_FULL_PACE) : 1
  }

  private get searchGapMs(): number {
    return Math.min(LONGEST_SEARCH_GAP_MS, SEARCH_GAP_MS * this.crowding * this.context.health.slowness)
  }
}
