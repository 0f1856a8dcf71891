import type {Counts} from '../counters.js'
import type {Tickable} from '../io.js'
import {byName} from '../names.js'
import type {Instance} from '../wire/fields.js'
import type {PollResult, StatusRequest} from '../wire/messages/liveness.js'
import type {POLL_COUNTERS} from './counters.js'

/** Allowed for the way there and back, beyond the subscribers' timers. */
const ROUND_TRIP_MS = 50
const PRIMARY_PATIENCE_MS = 250
/** A claim is proof enough, but the response that follows it says by which path the subscriber can answer. */
const RESPONSE_GRACE_MS = 250
/** After this many attempts by multicast alone, somebody may be alive but deaf to it. */
const MULTICAST_ONLY_ATTEMPTS = 2
const SAMPLE_GROWTH = 4
/** Answers that nothing suppresses are spread out, so that they do not overrun the broker's socket. */
const SPREAD_MS_EACH = 0.1

export interface PollTarget {
  readonly name: string
  readonly instance: Instance
  readonly joinedGroup: boolean
}

export interface PollPlan {
  readonly id: number
  readonly topic: string
  /** Ignored in a roll call, which wants everybody. */
  readonly quorum: number
  readonly rollCall: boolean
  readonly timeoutMs: number
  readonly windowMs: number
  readonly escalateAfterMs: number
  readonly tcp: boolean
  readonly atOnce: boolean
  /** Asked alone before anybody else. */
  readonly primary: PollTarget | undefined
  readonly multicast: boolean
  /** How long the first request may wait for a publication to ride in. */
  readonly piggybackWithinMs: number
}

export interface PollSink {
  listeners(): readonly PollTarget[]
  toGroup(request: StatusRequest): void
  toOne(listener: PollTarget, request: StatusRequest): void
  /** `successor` answered where the primary was asked and did not. */
  finished(now: number, result: PollResult, successor: PollTarget | undefined): void
}

interface Heard {
  readonly listener: PollTarget
  readonly rttMs: number
  via: 'udp' | 'tcp'
  claimed: boolean
  responded: boolean
}

/** One poll at the broker: asks, widens and escalates until it has its quorum or its time is up. */
export class Poll implements Tickable {
  private readonly heard = new Map<Instance, Heard>()
  private readonly departures = new Map<Instance, 'failed' | 'left'>()
  private readonly sampled = new Set<Instance>()
  private readonly asked: readonly PollTarget[]
  private readonly askedAtMs: number[] = []
  private readonly rollCall: ReadonlySet<Instance> | undefined
  private waitingRequest: StatusRequest | undefined
  private askAtMs: number
  private endAtMs: number
  private lastByUdpMs: number
  private responses = 0
  private groupAttempts = 0
  private samples = 0
  private escalated = false

  constructor(
    private readonly startMs: number,
    readonly plan: PollPlan,
    private readonly random: () => number,
    private readonly counts: Counts<typeof POLL_COUNTERS>,
    private readonly sink: PollSink,
  ) {
    counts.polls++
    this.asked = sink.listeners()
    this.rollCall = plan.rollCall ? new Set(this.asked.map(({instance}) => instance)) : undefined
    this.askAtMs = this.lastByUdpMs = startMs
    this.endAtMs = startMs + (this.asked.length > 0 ? plan.timeoutMs : 0)
  }

  /** Hands over the request that waits for a ride, which the caller must then send. */
  takePiggyback(now: number): StatusRequest | undefined {
    const request = this.waitingRequest
    if (request) this.launch(now, request)
    return request
  }

  answer(now: number, listener: PollTarget, attempt: number, kind: 'claim' | 'udp' | 'tcp'): void {
    const askedAtMs = this.askedAtMs[attempt - 1]
    if (askedAtMs === undefined || this.rollCall?.has(listener.instance) === false) {
      return void this.counts.answersIgnored++
    }
    let heard = this.heard.get(listener.instance)
    if (!heard) {
      heard = {listener, rttMs: now - askedAtMs, via: 'udp', claimed: false, responded: false}
      this.heard.set(listener.instance, heard)
      if (kind !== 'tcp') this.lastByUdpMs = now
      if (this.askedAtMs.length === 1 && listener.instance === this.plan.primary?.instance) this.askAtMs = now
    }
    if (kind === 'claim') heard.claimed = true
    else if (!heard.responded) {
      Object.assign(heard, {responded: true, via: kind})
      this.responses++
    }
    this.review(now)
  }

  /** Stops waiting for a subscriber that has gone. */
  depart(now: number, {instance}: PollTarget, reason: 'failed' | 'left'): void {
    if (this.heard.has(instance) || this.rollCall?.has(instance) === false) return
    this.departures.set(instance, reason)
    if (this.askedAtMs.length === 1 && instance === this.plan.primary?.instance) this.askAtMs = now
    this.review(now)
  }

  tick(now: number): void {
    if (now >= this.endAtMs) return this.finish(now)
    if (now < this.askAtMs) return
    const request = this.takePiggyback(now)
    if (request) this.sink.toGroup(request)
    else this.ask(now)
  }

  nextDeadline(): number {
    return Math.min(this.askAtMs, this.endAtMs)
  }

  private review(now: number): void {
    if (this.rollCall) {
      const waiting = this.rollCall.size - this.heard.size - this.departures.size
      if (waiting > 0) return
    } else if (this.heard.size < this.plan.quorum) {
      const listeners = this.sink.listeners()
      if (this.heard.size < listeners.length || listeners.some(({instance}) => !this.heard.has(instance))) return
    }
    const confirmed = this.responses >= Math.min(this.heard.size, this.rollCall ? Infinity : this.plan.quorum)
    this.askAtMs = Infinity
    this.waitingRequest = undefined
    this.endAtMs = Math.min(this.endAtMs, confirmed ? now : now + RESPONSE_GRACE_MS)
  }

  private ask(now: number): void {
    const {plan} = this
    const attempt = this.askedAtMs.push(now)
    if (attempt > 1) this.counts.pollRetries++
    if (!this.escalated && !plan.tcp && now >= this.lastByUdpMs + plan.escalateAfterMs) {
      this.escalated = true
      this.counts.pollEscalations++
    }
    if (attempt === 1 && plan.primary) {
      this.askEach([plan.primary])
      this.askAtMs = now + Math.min(plan.timeoutMs / 4, Math.max(PRIMARY_PATIENCE_MS, plan.windowMs))
      return
    }

    const unheard = this.rollCall
      ? this.asked.filter(({instance}) => !this.heard.has(instance) && !this.departures.has(instance))
      : this.sink.listeners().filter(({instance}) => !this.heard.has(instance))
    const inGroup = plan.multicast ? unheard.filter(({joinedGroup}) => joinedGroup).length : 0
    const byMulticast = inGroup > 0 && (!this.rollCall || attempt === 1)
    const needed = plan.quorum - this.heard.size
    let singly: readonly PollTarget[] = []
    if (this.rollCall) singly = byMulticast ? unheard.filter(({joinedGroup}) => !joinedGroup) : unheard
    else if (inGroup < needed || this.groupAttempts >= MULTICAST_ONLY_ATTEMPTS) singly = this.sample(unheard, needed)

    const spreadMs = this.askEach(singly)
    this.rearm(now, Math.max(spreadMs, Math.min(plan.windowMs, plan.timeoutMs / 4)))
    if (byMulticast) this.askGroup(now, this.rollCall ? unheard.length : this.sink.listeners().length)
  }

  private askGroup(now: number, size: number): void {
    const {plan} = this
    const request = this.rollCall
      ? this.request(0, size, this.spreadFor(size))
      : this.request(plan.quorum, size, Math.min(plan.windowMs, plan.timeoutMs / 4))
    if (this.groupAttempts++ > 0 || plan.piggybackWithinMs === 0) {
      this.launch(now, request)
      return this.sink.toGroup(request)
    }
    this.waitingRequest = request
    this.askAtMs = now + Math.min(plan.piggybackWithinMs, plan.timeoutMs / 4)
  }

  private launch(now: number, request: StatusRequest): void {
    if (this.waitingRequest) this.lastByUdpMs = now
    this.waitingRequest = undefined
    this.askedAtMs[request.attempt - 1] = now
    this.rearm(now, request.windowMs)
  }

  private rearm(now: number, windowMs: number): void {
    this.askAtMs = now + windowMs + Math.max(ROUND_TRIP_MS, (now - this.startMs) / 16)
  }

  /** Returns the time over which they spread their answers. */
  private askEach(listeners: readonly PollTarget[]): number {
    const request = this.request(0, listeners.length, this.spreadFor(listeners.length))
    for (const listener of listeners) this.sink.toOne(listener, request)
    return request.windowMs
  }

  private spreadFor(size: number): number {
    return Math.min(size * SPREAD_MS_EACH, this.plan.timeoutMs / 4)
  }

  private request(quorum: number, size: number, windowMs: number): StatusRequest {
    const {topic, id, tcp, atOnce} = this.plan
    const attempt = this.askedAtMs.length
    return {topic, poll: id, attempt, quorum, size, windowMs: Math.floor(windowMs), tcp: tcp || this.escalated, atOnce}
  }

  /** Each sample is larger than the last, and takes those never drawn before any other. */
  private sample(unheard: readonly PollTarget[], needed: number): PollTarget[] {
    const size = needed * SAMPLE_GROWTH ** this.samples++
    const drawn = unheard
      .map((listener) => ({listener, rank: this.random() + Number(this.sampled.has(listener.instance))}))
      .sort((a, b) => a.rank - b.rank)
      .slice(0, size)
      .map(({listener}) => listener)
    for (const {instance} of drawn) this.sampled.add(instance)
    return drawn
  }

  private finish(now: number): void {
    this.askAtMs = this.endAtMs = Infinity
    const heard = [...this.heard.values()]
    if (heard.length === 0) this.counts.pollsUnanswered++
    const {primary, quorum} = this.plan
    const silent = this.rollCall ? this.asked.filter(({instance}) => !this.heard.has(instance)) : []
    const result: PollResult = {
      quorum: this.rollCall?.size ?? quorum,
      // Some may have joined since the start, and answered.
      registered: Math.max(this.asked.length, heard.length),
      responders: heard.map(({listener: {name}, via, rttMs}) => ({name, via, rttMs})).sort(byName),
      missing: silent.map(({name, instance}) => ({name, reason: this.departures.get(instance) ?? 'timeout'})),
      claims: heard.filter(({claimed}) => claimed).length,
      attempts: this.askedAtMs.length,
      elapsedMs: now - this.startMs,
    }
    this.sink.finished(now, result, primary && !this.heard.has(primary.instance) ? heard[0]?.listener : undefined)
  }
}
