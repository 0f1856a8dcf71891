import type {Tickable} from '../../io.js'
import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Instance} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import {CHECK, DEATH, OPINION, PING, PONG} from '../../wire/messages/ring.js'
import type {MemberEntry, Sighting} from '../../wire/messages/ring-fields.js'
import {type Context, sample} from '../context.js'
import {pathsBetween} from '../transport/paths.js'
import type {Source} from '../transport/transport.js'
import {sameAddresses} from '../view/addresses.js'
import {isPresent} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'
import {type ProbeVerdict, ROUNDS, ROUNDS_TO_DOUBT, Suspicion} from './suspicion.js'

const RANDOM_HELPERS = 2
const MAX_REQUESTERS = 16
const ROUNDS_BETWEEN_ASKS = 4
const ROUNDS_BETWEEN_TCP_PROBES = 8

export interface ProbeAnswer {
  readonly atMs: number
  /** The adapter on which its own datagram came, if one did. */
  readonly adapter: number | undefined
}

/** Finds out what has become of silent instances: by pings, by their TCP port, and by asking others. */
export class FailureDetector implements Tickable {
  /** A check has ended, or has come closer to a verdict. */
  onFinding: (now: number) => void = () => {}

  private readonly running = new Map<Instance, Suspicion>()
  private readonly byNonce = new Map<number, Suspicion>()
  private readonly answers: RecentMap<Instance, ProbeAnswer>
  private dueAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
  ) {
    const {transport, instance, timing} = context
    this.answers = new RecentMap(10 * timing.checkMs, LIMITS.members)
    transport.on(PING, (now, {nonce}, from) =>
      transport.send(now, from, PONG, {nonce, name: store.self.name, stamp: store.view.stamp}),
    )
    transport.on(PONG, (now, pong, from) => this.onPong(now, pong, from))
    transport.on(CHECK, (now, request, from) => request.to === instance && this.probeIndirectly(now, request, from))
    transport.on(OPINION, (now, opinion, from) => this.onOpinion(now, opinion, from))
    transport.on(DEATH, (now, death, from) => death.to === instance && this.onDeath(now, death, from))
    transport.onRejected = (_now, rejecting) => {
      for (const suspicion of this.all)
        suspicion.usurped ||= suspicion.subject.adapters.some(({address}) => address === rejecting)
    }
    store.onStep((_now, {changes}) => {
      for (const {before, after} of changes) {
        const suspicion = before && this.running.get(before.instance)
        if (suspicion && (after?.instance !== before.instance || after.state !== before.state)) this.end(suspicion)
        else if (suspicion && after) this.endIfMoved(suspicion, after)
      }
    })
  }

  get all(): Iterable<Suspicion> {
    return this.running.values()
  }

  of(instance: Instance): Suspicion | undefined {
    return this.running.get(instance)
  }

  lastAnswer(now: number, instance: Instance): ProbeAnswer | undefined {
    return this.answers.get(now, instance)
  }

  /** Checks a member, unless it has answered since `sinceMs`. */
  suspect(now: number, subject: MemberEntry, sinceMs = Infinity): Suspicion | undefined {
    if (subject.instance === this.context.instance || this.answeredSince(now, subject, sinceMs)) return undefined
    const suspicion = this.start(now, subject)
    // An opinion was formed alone. Before it counts as a verdict, others get their say.
    if (!suspicion.owned) suspicion.round = Math.min(suspicion.round, suspicion.port === 'refused' ? 1 : ROUNDS / 2)
    suspicion.owned = true
    suspicion.forMerge = false
    return suspicion
  }

  /** A new run claims the subject's name. */
  sight(now: number, subject: MemberEntry, successor: Sighting): void {
    this.suspect(now, subject)?.sight(now, successor)
    this.onFinding(now)
  }

  /** What is known of an instance, listed or not. Until something is, it starts a check and returns undefined. */
  evidence(now: number, subject: MemberEntry, sinceMs: number): ProbeVerdict | 'alive' | undefined {
    if (subject.instance === this.context.instance || this.answeredSince(now, subject, sinceMs)) return 'alive'
    const forMerge = this.of(subject.instance)?.forMerge ?? true
    const suspicion = this.suspect(now, subject)!
    suspicion.forMerge = forMerge
    return suspicion.verdict
  }

  noteAlive(now: number, instance: Instance, adapter?: number): void {
    const suspicion = this.running.get(instance)
    if (suspicion?.certainty === 'left') return
    this.answers.set(now, instance, {atMs: now, adapter})
    if (!suspicion) return
    this.context.counts.checksAnswered++
    for (const {sender, nonce} of suspicion.requesters.values()) {
      this.context.transport.send(now, sender, OPINION, {nonce, alive: true, port: suspicion.port})
    }
    this.end(suspicion)
    this.onFinding(now)
  }

  noteLeft(now: number, subject: MemberEntry): void {
    this.start(now, subject).certainty = 'left'
    this.onFinding(now)
  }

  /** After this member's own pause, the silence that it saw means nothing. */
  startOver(): void {
    for (const suspicion of this.all) if (!suspicion.certainty) this.end(suspicion)
  }

  tick(now: number): void {
    this.dueAtMs = Infinity
    for (const suspicion of this.all) {
      if (suspicion.nextRoundAtMs <= now) this.advance(now, suspicion)
      this.dueAtMs = Math.min(this.dueAtMs, suspicion.nextRoundAtMs)
    }
  }

  nextDeadline(): number {
    return this.dueAtMs
  }

  private answeredSince(now: number, {instance}: MemberEntry, sinceMs: number): boolean {
    const answer = this.answers.get(now, instance)
    return answer !== undefined && answer.atMs >= sinceMs
  }

  /** Silence at an address that its holder has since left says nothing. */
  private endIfMoved(suspicion: Suspicion | undefined, {bulletin, adapters}: MemberEntry): void {
    if (!suspicion || suspicion.certainty === 'left') return
    const {subject} = suspicion
    if (bulletin.edition > subject.bulletin.edition && !sameAddresses(adapters, subject.adapters)) this.end(suspicion)
  }

  private start(now: number, given: MemberEntry): Suspicion {
    const {context} = this
    const listed = this.store.view.find(given.instance)
    const subject = listed && listed.bulletin.edition > given.bulletin.edition ? listed : given
    this.endIfMoved(this.running.get(subject.instance), subject)
    const wantedUntilMs = now + 2 * context.timing.checkMs
    const running = this.running.get(subject.instance)
    if (running) return Object.assign(running, {wantedUntilMs})
    const suspicion = new Suspicion(now, subject, context.nonce(), wantedUntilMs)
    context.counts.checksStarted++
    this.running.set(subject.instance, suspicion)
    this.byNonce.set(suspicion.nonce, suspicion)
    this.dueAtMs = now
    return suspicion
  }

  private end(suspicion: Suspicion): void {
    this.running.delete(suspicion.subject.instance)
    this.byNonce.delete(suspicion.nonce)
  }

  private advance(now: number, suspicion: Suspicion): void {
    const {transport, timing} = this.context
    const {subject, nonce, verdict} = suspicion
    const unresolved = (suspicion.owned || suspicion.certainty === 'left') && this.store.view.isAlive(subject.instance)
    if (!unresolved && now >= suspicion.wantedUntilMs) return this.end(suspicion)
    const round = suspicion.round++
    suspicion.nextRoundAtMs = now + (timing.checkMs / ROUNDS) * (round > 2 * ROUNDS ? 2 : 1)
    if (verdict === 'left') return

    transport.send(now, subject, PING, {to: subject.instance, nonce})
    // Nearly every check ends with its first ping, so all that costs more waits a round.
    if (round % ROUNDS_BETWEEN_TCP_PROBES === 1) this.probePort(suspicion)
    if (round % ROUNDS_BETWEEN_ASKS === 1 && suspicion.owned) this.requestIndirectProbes(now, suspicion)
    this.announce(now, suspicion)
  }

  private announce(now: number, suspicion: Suspicion): void {
    const standing = suspicion.verdict ?? suspicion.isDoubted
    if (standing === suspicion.announced) return
    suspicion.announced = standing
    this.onFinding(now)
  }

  private probePort(suspicion: Suspicion): void {
    const {transport, environment, timing} = this.context
    const {subject, nonce} = suspicion
    for (const {address} of pathsBetween(environment.network.adapters, subject.adapters)) {
      environment.network.tcpProbe(address, timing.checkMs, (now, result) => {
        if (result === 'unreachable' || !this.byNonce.has(nonce)) return
        const {verdict} = suspicion
        suspicion.port = result
        if (result === 'accepted' && !verdict) transport.sendByStream(now, address, PING, {to: subject.instance, nonce})
        this.announce(now, suspicion)
      })
    }
  }

  /** The member that would act on a DEATH is always asked, so that its own check runs alongside this one. */
  private requestIndirectProbes(now: number, suspicion: Suspicion): void {
    const {context} = this
    const {view} = this.store
    const {subject, nonce} = suspicion
    if (!view.find(subject.instance)) return
    const isThirdParty = ({instance}: MemberEntry): boolean =>
      instance !== context.instance && instance !== subject.instance
    const isTrusted = (entry: MemberEntry): boolean => isThirdParty(entry) && !this.of(entry.instance)?.isDoubted
    const proven = [...suspicion.helpers].flatMap((helper) => view.find(helper) ?? []).slice(0, RANDOM_HELPERS + 1)
    const fresh = sample(context, view.alive.filter(isTrusted), RANDOM_HELPERS + 1 - Math.max(1, proven.length))
    for (const helper of new Set([view.succession.find(isTrusted), ...proven, ...fresh])) {
      if (helper) context.transport.send(now, helper, CHECK, {to: helper.instance, subject: subject.instance, nonce})
    }
    suspicion.hasHelpers = view.alive.some(isThirdParty)
  }

  private probeIndirectly(now: number, {subject, nonce}: BodyOf<typeof CHECK>, from: Source): Suspicion | undefined {
    const entry = this.store.view.find(subject)
    const isSelf = subject === this.context.instance
    const suspicion = entry && !isSelf ? this.start(now, entry) : undefined
    if (suspicion && suspicion.requesters.size < MAX_REQUESTERS)
      suspicion.requesters.set(from.instance, {sender: from, nonce})
    this.context.transport.send(now, from, OPINION, {nonce, alive: isSelf, port: suspicion?.port ?? 'unreachable'})
    return suspicion
  }

  /** A DEATH decides nothing by itself: it makes this member's own check count. */
  private onDeath(now: number, death: BodyOf<typeof DEATH>, from: Source): void {
    const {store} = this
    store.observe(now, from, death.stamp)
    if (!store.view.find(from.instance)) return void this.context.counts.ringMessagesIgnored++
    if (!isPresent(store.view.find(death.subject))) return store.serve(now, from, death.stamp)
    const suspicion = this.probeIndirectly(now, death, from)
    if (!suspicion) return
    if (death.successor) return this.sight(now, suspicion.subject, death.successor)
    if (death.left) suspicion.certainty = 'left'
    suspicion.owned = true
    this.onFinding(now)
  }

  private onPong(now: number, {nonce, name, stamp}: BodyOf<typeof PONG>, from: Source): void {
    const suspicion = this.byNonce.get(nonce)
    if (!suspicion) return
    if (from.instance === suspicion.subject.instance) {
      this.noteAlive(now, from.instance, from.stream ? undefined : from.adapter)
      this.store.observe(now, from, stamp)
    } else if (name === suspicion.subject.name) {
      const {instance, address} = from
      suspicion.certainty ??= 'replaced'
      suspicion.sight(now, {
        instance,
        address,
        detectedBy: suspicion.forMerge ? 'merge' : 'check',
        witness: this.store.self.name,
      })
      this.onFinding(now)
    } else {
      suspicion.usurped = true
    }
  }

  private onOpinion(now: number, {nonce, alive, port}: BodyOf<typeof OPINION>, from: Source): void {
    const suspicion = this.byNonce.get(nonce)
    if (!suspicion) return
    if (alive) return this.noteAlive(now, suspicion.subject.instance)
    suspicion.helpers.add(from.instance)
    if (suspicion.port === 'unreachable' && suspicion.round > ROUNDS_TO_DOUBT) suspicion.port = port
    this.announce(now, suspicion)
  }
}
