import type {Tickable} from '../../io.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Instance} from '../../wire/fields.js'
import {FIRST_LEVEL} from '../../wire/levels.js'
import {PING, PONG} from '../../wire/messages/ring.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import {levelOf} from '../view/release.js'
import {isConvicted, type View} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'
import type {FailureDetector} from './failure-detector.js'
import {ROUNDS, ROUNDS_TO_DOUBT} from './suspicion.js'

const SILENT_ROUNDS = ROUNDS / 2
const MAX_PINGED = 8
const MAX_CALLERS = 64
/** One member may run several series of pings side by side, each with its own nonce. */
const SERIES_PER_CALLER = 4
/** A ping from the leader is its roll call if a conviction follows within this time. */
const CHECKS_PER_ROLL_CALL = 3
/** A view that is still offered after this long is the cluster's, and a frozen one would hide later failures. */
const CHECKS_BEFORE_GIVING_IN = 10

interface Call {
  readonly atMs: number
  readonly nonce: number
  readonly pings: number
}

interface HeldView {
  readonly nonce: number
  readonly sinceMs: number
  offeredAtMs: number
  offerAgain: (now: number) => void
  leader: MemberEntry
  accused: readonly MemberEntry[]
  silentRounds: number
  leaderHasAnswered: boolean
}

/**
 * A member takes a leader's word for a conviction only if it was in touch with that leader: it heard the roll call, or a
 * leader of level 1, which calls none, answers a ping. Otherwise it pings the accused itself, and holds the view back
 * while any of them answers.
 */
export class ViewVetting implements Tickable {
  /** The last few series of pings from each member, the latest first. */
  private calls: RecentMap<Instance, readonly Call[]>
  private held: HeldView | undefined
  private roundAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly detector: FailureDetector,
  ) {
    const noCallers = (): RecentMap<Instance, readonly Call[]> =>
      new RecentMap(10 * context.timing.checkMs, MAX_CALLERS)
    this.calls = noCallers()
    store.onStep((_now, {changes}) => {
      this.held = undefined
      this.roundAtMs = Infinity
      // A roll call is good for one view.
      if (changes.some(({before, after}) => before?.state === 'alive' && isConvicted(after))) this.calls = noCallers()
    })
    context.transport.on(PING, (now, {to, nonce}, from) => {
      if (to !== context.instance) return
      const earlier = this.calls.get(now, from.instance) ?? []
      const pings = (earlier.find((call) => call.nonce === nonce)?.pings ?? 0) + 1
      const others = earlier.filter((call) => call.nonce !== nonce).slice(0, SERIES_PER_CALLER - 1)
      this.calls.set(now, from.instance, [{atMs: now, nonce, pings}, ...others])
    })
    context.transport.on(
      PONG,
      (now, {nonce}, from) => nonce === this.held?.nonce && this.onAnswer(now, this.held, from.instance),
    )
  }

  /** Whether to step through those views to the last. If not, `offerAgain` is called once it may. */
  mayAdopt(now: number, views: readonly View[], offerAgain: (now: number) => void): boolean {
    const view = views.at(-1)!
    const {checkMs} = this.context.timing
    const leader = view.leader!
    const isNext = view.stamp.number === this.store.view.stamp.number + 1
    const accused = this.accusedIn(views)
    if (accused.length === 0) return true
    if (isNext && this.heardRollCall(now, leader, accused[0]!.changedAtMs)) return true

    const offer = {offeredAtMs: now, offerAgain, leader, accused}
    if (!this.held || now > this.held.offeredAtMs + 3 * checkMs) {
      this.held = {...offer, nonce: this.context.nonce(), sinceMs: now, silentRounds: 0, leaderHasAnswered: false}
    }
    const {held} = this
    const hasNewAccused = accused.some(({instance}) => !held.accused.some((known) => known.instance === instance))
    if (hasNewAccused) held.silentRounds = 0
    Object.assign(held, offer)
    if (held.leaderHasAnswered || held.silentRounds > SILENT_ROUNDS) return true
    if (now >= held.sinceMs + CHECKS_BEFORE_GIVING_IN * checkMs) return true
    if (this.roundAtMs === Infinity) this.roundAtMs = now
    return false
  }

  tick(now: number): void {
    const {transport, timing, health} = this.context
    const {held} = this
    this.roundAtMs = Infinity
    if (!held) return
    held.silentRounds++
    if (held.silentRounds > SILENT_ROUNDS) {
      held.offeredAtMs = now
      return held.offerAgain(now)
    }
    this.roundAtMs = now + (timing.checkMs / ROUNDS) * health.slowness
    const targets = levelOf(held.leader) === FIRST_LEVEL ? [held.leader, ...held.accused] : held.accused
    for (const target of targets) transport.send(now, target, PING, {to: target.instance, nonce: held.nonce})
  }

  nextDeadline(): number {
    return this.roundAtMs
  }

  /** The first few runs whose conviction this member would report on its way through those views, with no verdict of its own. */
  private accusedIn(views: readonly View[]): MemberEntry[] {
    const latest = views.at(-1)!
    const accused = new Map<Instance, MemberEntry>()
    for (const known of this.store.view.entries.values()) {
      for (const view of views) {
        const entry = view.entries.get(known.name)
        if (!isConvicted(entry) || latest.isAlive(entry.instance)) continue
        const isNews = entry.instance !== known.instance || known.state === 'alive'
        const verdict = this.detector.of(entry.instance)?.verdict
        // A goodbye does not bear out a failure.
        if (isNews && (!verdict || verdict === 'left')) accused.set(entry.instance, entry)
      }
    }
    return [...accused.values()].slice(0, MAX_PINGED)
  }

  private heardRollCall(now: number, leader: MemberEntry, convictedAtMs: number): boolean {
    const {timing, health} = this.context
    const call = this.calls.get(now, leader.instance)?.[0]
    if (!call || levelOf(leader) === FIRST_LEVEL) return false
    // A leader that had to ask again and again was not hearing the answers.
    const wasHeard = call.pings <= ROUNDS_TO_DOUBT * this.store.self.adapters.length
    const leadMs = convictedAtMs - this.store.ringTime(call.atMs)
    return wasHeard && leadMs >= 0 && leadMs < CHECKS_PER_ROLL_CALL * timing.checkMs * health.slowness
  }

  private onAnswer(now: number, held: HeldView, instance: Instance): void {
    if (instance === held.leader.instance) {
      held.leaderHasAnswered = true
      held.offerAgain(now)
    } else if (held.accused.some((accused) => accused.instance === instance)) {
      // The pings resume when a heartbeat's stamp brings the view again.
      held.silentRounds = 0
      this.roundAtMs = Infinity
    }
  }
}
