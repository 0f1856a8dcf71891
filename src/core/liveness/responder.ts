import type {Counts} from '../counters.js'
import type {Tickable} from '../io.js'
import {LIMITS} from '../limits.js'
import {BoundedMap} from '../util/bounded-map.js'
import type {Instance} from '../wire/fields.js'
import type {Answer, StatusRequest} from '../wire/messages/liveness.js'
import type {RESPONDER_COUNTERS} from './counters.js'

// A subscriber that wakes to a backlog of one poll's attempts must not open a connection for each.
const RECONNECT_MS = 500

/** A smaller group has few responses to save, so it uses a share of the window and answers sooner. */
const FULL_WINDOW_SIZE = 16

export type Route = 'udp' | 'kept' | 'new-connection'

export interface ResponderSink {
  isConnected(): boolean
  claim(request: StatusRequest): void
  respond(request: StatusRequest, route: Route): void
}

/** The latest attempt of one poll. Its claims may overtake its request. */
interface Round {
  attempt: number
  request: StatusRequest | undefined
  claimants: Set<Instance>
  dueAtMs: number
  connectedAtMs: number
}

/**
 * A truncated exponential on [0, window]: F(t) = (e^(λt/window) − 1) / (e^λ − 1), with λ = ln(size) + 1. About one
 * timer fires early whatever the size, and the number that fire before its claim arrives grows only as e^(λ·delay/window).
 */
function drawTimer(uniform: number, size: number, windowMs: number): number {
  const lambda = Math.log(size) + 1
  return (windowMs / lambda) * Math.log1p(uniform * Math.expm1(lambda))
}

/** A subscriber's side of the polls of one broker. */
export class Responder implements Tickable {
  private readonly waiting = new Set<Round>()
  private readonly rounds = new BoundedMap<number, Round>(LIMITS.concurrentPolls, (round) => this.waiting.delete(round))

  constructor(
    private readonly random: () => number,
    private readonly counts: Counts<typeof RESPONDER_COUNTERS>,
    private readonly sink: ResponderSink,
  ) {}

  request(now: number, request: StatusRequest): void {
    const round = this.roundOf(request)
    // A request to this subscriber alone counts even if the group's came first.
    const overrides = request.quorum === 0 && round?.request?.quorum !== 0
    if (!round || (round.request && !overrides)) return void this.counts.requestsIgnored++
    round.request = request
    if (request.atOnce && this.sink.isConnected()) return this.respond(now, round, request)
    if (request.quorum > 0 && round.claimants.size >= request.quorum) return void this.counts.responsesSuppressed++
    round.dueAtMs = now + this.delayFor(request)
    this.waiting.add(round)
  }

  claim(claim: Answer): void {
    const round = this.roundOf(claim)
    if (!round || (round.request && !this.waiting.has(round)) || round.claimants.size >= LIMITS.members) return
    round.claimants.add(claim.instance)
    const quorum = round.request?.quorum
    if (!quorum || round.claimants.size < quorum) return
    this.waiting.delete(round)
    round.claimants.clear()
    this.counts.responsesSuppressed++
  }

  /** Poll numbers mean nothing to another broker. */
  reset(): void {
    this.rounds.clear()
    this.waiting.clear()
  }

  tick(now: number): void {
    for (const round of this.waiting) {
      if (round.dueAtMs > now) continue
      const request = round.request!
      if (request.quorum > 0) this.sink.claim(request)
      this.respond(now, round, request)
    }
  }

  nextDeadline(): number {
    let earliest = Infinity
    for (const {dueAtMs} of this.waiting) earliest = Math.min(earliest, dueAtMs)
    return earliest
  }

  private delayFor({quorum, size, windowMs}: StatusRequest): number {
    if (quorum === 0) return this.random() * windowMs
    return size <= quorum ? 0 : drawTimer(this.random(), size, windowMs * Math.min(1, size / FULL_WINDOW_SIZE))
  }

  private respond(now: number, round: Round, request: StatusRequest): void {
    this.waiting.delete(round)
    round.claimants.clear()
    if (this.sink.isConnected()) {
      this.sink.respond(request, 'kept')
      // Asked again with no claim to fall back on: the kept connection may be dead without either end knowing.
      if (request.quorum === 0 && request.attempt > 1) this.sink.respond(request, 'udp')
    } else if (!request.tcp) this.sink.respond(request, 'udp')
    else if (now >= round.connectedAtMs + RECONNECT_MS) {
      round.connectedAtMs = now
      this.sink.respond(request, 'new-connection')
    }
  }

  /** Undefined for an attempt that a later one has replaced. */
  private roundOf({poll, attempt}: {poll: number; attempt: number}): Round | undefined {
    const known = this.rounds.get(poll)
    if (known && attempt <= known.attempt) return attempt === known.attempt ? known : undefined
    if (known) this.waiting.delete(known)
    const connectedAtMs = known?.connectedAtMs ?? -Infinity
    const round = {attempt, request: undefined, claimants: new Set<Instance>(), dueAtMs: Infinity, connectedAtMs}
    this.rounds.set(poll, round)
    return round
  }
}
