import type {Timed} from '../../io.js'
import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Instance} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import {CHECK, DEATH, OPINION, PING, PONG} from '../../wire/messages/ring.js'
import type {Entry, Sighting} from '../../wire/messages/ring-fields.js'
import {type Context, sample} from '../context.js'
import {pathsBetween} from '../transport/paths.js'
import type {Sender} from '../transport/transport.js'
import {isPresent} from '../view/view.js'
import type {Replica} from '../view/view-store.js'
import {Check, ROUNDS, ROUNDS_TO_DOUBT, type Verdict} from './suspicion.js'

const RANDOM_HELPERS = 2
const MAX_ASKERS = 16
const ROUNDS_BETWEEN_ASKS = 4
const ROUNDS_BETWEEN_KNOCKS = 8

export interface Answer {
  readonly atMs: number
  /** The adapter on which its own datagram came, if one did. */
  readonly adapter: number | undefined
}

/** Finds out what has become of silent instances: by pings, by their TCP port, and by asking others. */
export class Checks implements Timed {
  /** A check has ended, or has come closer to a verdict. */
  onFinding: (now: number) => void = () => {}

  private readonly running = new Map<Instance, Check>()
  private readonly byNonce = new Map<number, Check>()
  private readonly answers: RecentMap<Instance, Answer>
  private dueAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly replica: Replica,
  ) {
    const {courier, instance, timing} = context
    this.answers = new RecentMap(10 * timing.checkMs, LIMITS.members)
    courier.on(PING, (now, {nonce}, from) =>
      courier.send(now, from, PONG, {nonce, name: replica.self.name, stamp: replica.view.stamp}),
    )
    courier.on(PONG, (now, pong, from) => this.onPong(now, pong, from))
    courier.on(CHECK, (now, request, from) => request.to === instance && this.assist(now, request, from))
    courier.on(OPINION, (now, opinion, from) => this.onOpinion(now, opinion, from))
    courier.on(DEATH, (now, death, from) => death.to === instance && this.onDeath(now, death, from))
    courier.onRejected = (_now, rejecting) => {
      for (const check of this.all) check.usurped ||= check.subject.adapters.some(({address}) => address === rejecting)
    }
    replica.onStep((_now, {changes}) => {
      for (const {before, after} of changes) {
        const check = before && this.running.get(before.instance)
        if (check && (after?.instance !== before.instance || after.state !== before.state)) this.end(check)
      }
    })
  }

  get all(): Iterable<Check> {
    return this.running.values()
  }

  of(instance: Instance): Check | undefined {
    return this.running.get(instance)
  }

  lastAnswer(now: number, instance: Instance): Answer | undefined {
    return this.answers.get(now, instance)
  }

  /** Checks a member, unless it has answered since `sinceMs`. */
  suspect(now: number, subject: Entry, sinceMs = Infinity): Check | undefined {
    if (subject.instance === this.context.instance || this.answeredSince(now, subject, sinceMs)) return undefined
    const check = this.start(now, subject)
    // An opinion was formed alone. Before it counts as a verdict, others get their say.
    if (!check.owned) check.round = Math.min(check.round, check.port === 'refused' ? 1 : ROUNDS / 2)
    check.owned = true
    check.forMerge = false
    return check
  }

  /** A new run claims the subject's name. */
  sight(now: number, subject: Entry, successor: Sighting): void {
    this.suspect(now, subject)?.sight(now, successor)
    this.onFinding(now)
  }

  /** What is known of an instance, listed or not. Until something is, it starts a check and returns undefined. */
  evidence(now: number, subject: Entry, sinceMs: number): Verdict | 'alive' | undefined {
    if (subject.instance === this.context.instance || this.answeredSince(now, subject, sinceMs)) return 'alive'
    const forMerge = this.of(subject.instance)?.forMerge ?? true
    const check = this.suspect(now, subject)!
    check.forMerge = forMerge
    return check.verdict
  }

  noteAlive(now: number, instance: Instance, adapter?: number): void {
    const check = this.running.get(instance)
    if (check?.certainty === 'left') return
    this.answers.set(now, instance, {atMs: now, adapter})
    if (!check) return
    this.context.counts.checksAnswered++
    for (const {sender, nonce} of check.askers.values()) {
      this.context.courier.send(now, sender, OPINION, {nonce, alive: true, port: check.port})
    }
    this.end(check)
    this.onFinding(now)
  }

  noteLeft(now: number, subject: Entry): void {
    this.start(now, subject).certainty = 'left'
    this.onFinding(now)
  }

  /** After this member's own pause, the silence that it saw means nothing. */
  startOver(): void {
    for (const check of this.all) if (!check.certainty) this.end(check)
  }

  tick(now: number): void {
    this.dueAtMs = Infinity
    for (const check of this.all) {
      if (check.nextRoundAtMs <= now) this.advance(now, check)
      this.dueAtMs = Math.min(this.dueAtMs, check.nextRoundAtMs)
    }
  }

  nextDeadline(): number {
    return this.dueAtMs
  }

  private answeredSince(now: number, {instance}: Entry, sinceMs: number): boolean {
    const answer = this.answers.get(now, instance)
    return answer !== undefined && answer.atMs >= sinceMs
  }

  private start(now: number, subject: Entry): Check {
    const {context} = this
    const wantedUntilMs = now + 2 * context.timing.checkMs
    const running = this.running.get(subject.instance)
    if (running) return Object.assign(running, {wantedUntilMs})
    const check = new Check(now, subject, context.nonce(), wantedUntilMs)
    context.counts.checksStarted++
    this.running.set(subject.instance, check)
    this.byNonce.set(check.nonce, check)
    this.dueAtMs = now
    return check
  }

  private end(check: Check): void {
    this.running.delete(check.subject.instance)
    this.byNonce.delete(check.nonce)
  }

  private advance(now: number, check: Check): void {
    const {courier, timing} = this.context
    const {subject, nonce, verdict} = check
    const unresolved = (check.owned || check.certainty === 'left') && this.replica.view.isAlive(subject.instance)
    if (!unresolved && now >= check.wantedUntilMs) return this.end(check)
    const round = check.round++
    check.nextRoundAtMs = now + (timing.checkMs / ROUNDS) * (round > 2 * ROUNDS ? 2 : 1)
    if (verdict === 'left') return

    courier.send(now, subject, PING, {to: subject.instance, nonce})
    // Nearly every check ends with its first ping, so all that costs more waits a round.
    if (round % ROUNDS_BETWEEN_KNOCKS === 1) this.knock(check)
    if (round % ROUNDS_BETWEEN_ASKS === 1 && check.owned) this.ask(now, check)
    this.announce(now, check)
  }

  private announce(now: number, check: Check): void {
    const standing = check.verdict ?? check.isDoubted
    if (standing === check.announced) return
    check.announced = standing
    this.onFinding(now)
  }

  private knock(check: Check): void {
    const {courier, environment, timing} = this.context
    const {subject, nonce} = check
    for (const {address} of pathsBetween(environment.network.adapters, subject.adapters)) {
      environment.network.knock(address, timing.checkMs, (now, result) => {
        if (result === 'unreachable' || !this.byNonce.has(nonce)) return
        const {verdict} = check
        check.port = result
        if (result === 'accepted' && !verdict) courier.sendByStream(now, address, PING, {to: subject.instance, nonce})
        this.announce(now, check)
      })
    }
  }

  /** The member that would act on a DEATH is always asked, so that its own check runs alongside this one. */
  private ask(now: number, check: Check): void {
    const {context} = this
    const {view} = this.replica
    const {subject, nonce} = check
    if (!view.find(subject.instance)) return
    const isThirdParty = ({instance}: Entry): boolean => instance !== context.instance && instance !== subject.instance
    const isTrusted = (entry: Entry): boolean => isThirdParty(entry) && !this.of(entry.instance)?.isDoubted
    const proven = [...check.helpers].flatMap((helper) => view.find(helper) ?? []).slice(0, RANDOM_HELPERS + 1)
    const fresh = sample(context, view.alive.filter(isTrusted), RANDOM_HELPERS + 1 - Math.max(1, proven.length))
    for (const helper of new Set([view.succession.find(isTrusted), ...proven, ...fresh])) {
      if (helper) context.courier.send(now, helper, CHECK, {to: helper.instance, subject: subject.instance, nonce})
    }
    check.hasHelpers = view.alive.some(isThirdParty)
  }

  private assist(now: number, {subject, nonce}: BodyOf<typeof CHECK>, from: Sender): Check | undefined {
    const entry = this.replica.view.find(subject)
    const isSelf = subject === this.context.instance
    const check = entry && !isSelf ? this.start(now, entry) : undefined
    if (check && check.askers.size < MAX_ASKERS) check.askers.set(from.instance, {sender: from, nonce})
    this.context.courier.send(now, from, OPINION, {nonce, alive: isSelf, port: check?.port ?? 'unreachable'})
    return check
  }

  /** A DEATH decides nothing by itself: it makes this member's own check count. */
  private onDeath(now: number, death: BodyOf<typeof DEATH>, from: Sender): void {
    const {replica} = this
    replica.observe(now, from, death.stamp)
    if (!replica.view.find(from.instance)) return void this.context.counts.ringMessagesIgnored++
    if (!isPresent(replica.view.find(death.subject))) return replica.serve(now, from, death.stamp)
    const check = this.assist(now, death, from)
    if (!check) return
    if (death.successor) return this.sight(now, check.subject, death.successor)
    if (death.left) check.certainty = 'left'
    check.owned = true
    this.onFinding(now)
  }

  private onPong(now: number, {nonce, name, stamp}: BodyOf<typeof PONG>, from: Sender): void {
    const check = this.byNonce.get(nonce)
    if (!check) return
    if (from.instance === check.subject.instance) {
      this.noteAlive(now, from.instance, from.stream ? undefined : from.adapter)
      this.replica.observe(now, from, stamp)
    } else if (name === check.subject.name) {
      const {instance, address} = from
      check.certainty ??= 'replaced'
      check.sight(now, {
        instance,
        address,
        detectedBy: check.forMerge ? 'merge' : 'check',
        witness: this.replica.self.name,
      })
      this.onFinding(now)
    } else {
      check.usurped = true
    }
  }

  private onOpinion(now: number, {nonce, alive, port}: BodyOf<typeof OPINION>, from: Sender): void {
    const check = this.byNonce.get(nonce)
    if (!check) return
    if (alive) return this.noteAlive(now, check.subject.instance)
    check.helpers.add(from.instance)
    if (check.port === 'unreachable' && check.round > ROUNDS_TO_DOUBT) check.port = port
    this.announce(now, check)
  }
}
