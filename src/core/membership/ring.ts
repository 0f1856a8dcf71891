import type {Failure} from '../errors.js'
import type {Happening} from '../events.js'
import type {Environment, Timed} from '../io.js'
import type {BodyOf} from '../wire/message.js'
import {INVITE, JOIN, REJECT} from '../wire/messages/ring.js'
import type {Entry} from '../wire/messages/ring-fields.js'
import {type Context, sample} from './context.js'
import {RING_COUNTERS} from './counters.js'
import {AdapterWatch} from './detector/adapter-watch.js'
import {Checks} from './detector/failure-detector.js'
import {Heartbeats} from './detector/heartbeats.js'
import {Discovery} from './join/discovery.js'
import {Admissions} from './join/join-coordinator.js'
import {Farewell} from './join/leave.js'
import {Encounters} from './join/proclaim-handler.js'
import {Succession} from './leader/election.js'
import {Leadership} from './leader/leader.js'
import {silenceMs, type Timing} from './timing.js'
import {Courier, type Sender} from './transport/transport.js'
import {SelfReport} from './view/local-meta.js'
import {happeningsBetween} from './view/view-events.js'
import {Replica} from './view/view-store.js'

const ASKED_AFTER_PAUSE = 3

export interface RingSettings {
  readonly self: Entry
  readonly nameIsDefault: boolean
  readonly timing: Timing
  /** No PROCLAIM leaves before this time. */
  readonly heldUntilMs: number
}

export interface RingSink {
  stepped(now: number, happenings: readonly Happening[]): void
  renamed(name: string): void
  /** This run cannot go on. */
  expelled(failure: Failure): void
}

/** One member's part in the ring: builds the pieces, connects them, and notices this process's own pauses. */
export class Ring implements Timed {
  readonly courier: Courier
  readonly replica: Replica
  readonly checks: Checks
  readonly discovery: Discovery
  readonly leadership: Leadership
  readonly report: SelfReport
  readonly farewell: Farewell

  private readonly context: Context
  private readonly succession: Succession
  private readonly heartbeats: Heartbeats
  private readonly parts: readonly Timed[]
  private awakeAtMs = Infinity

  constructor(
    environment: Environment,
    private readonly settings: RingSettings,
    private readonly sink: RingSink,
  ) {
    const courier = new Courier(environment)
    const context: Context = {
      instance: environment.instance,
      environment,
      timing: settings.timing,
      courier,
      counts: environment.counters.of(RING_COUNTERS),
      nonce: () => Math.floor(environment.random() * Number.MAX_SAFE_INTEGER),
      warn: (warning) => environment.output.warning(warning),
    }
    const replica = new Replica(context, settings.self)
    const checks = new Checks(context, replica)
    const succession = new Succession(context, replica, checks)
    const discovery = new Discovery(context, replica, succession, settings.heldUntilMs, {
      found: (now) => leadership.found(now),
      forked: (now) => checks.suspect(now, replica.view.leader!, now - settings.timing.checkMs),
    })
    const admissions = new Admissions(context, replica, checks, {
      applied: (now) => leadership.wake(now),
      outdated: (now, from) => discovery.approach(now, from),
      superseded: (failure) => sink.expelled(failure),
    })
    const leadership = new Leadership(context, replica, checks, succession, admissions)
    const report = new SelfReport(context, replica, leadership)
    const adapterWatch = new AdapterWatch(context, replica, report)
    const heartbeats = new Heartbeats(context, replica, checks, {
      silent: (now, adapter) => adapterWatch.doubt(now, adapter),
      mistaken: (now, from) => this.onMistaken(now, from),
    })
    const farewell = new Farewell(context, replica, checks, succession, heartbeats)
    new Encounters(context, {replica, checks, heartbeats, succession, admissions, discovery})

    checks.onFinding = (now) => {
      succession.wake(now)
      leadership.wake(now)
    }
    replica.onStep((now, step) => {
      checks.onFinding(now)
      sink.stepped(now, happeningsBetween(step.earlier, step.view, step.changes, context.instance))
    })
    courier.on(INVITE, (now, invite, from) => invite.to === context.instance && this.onInvite(now, invite, from))
    courier.on(REJECT, (now, reject) => reject.to === context.instance && this.onReject(now, reject))

    this.context = context
    this.courier = courier
    this.replica = replica
    this.checks = checks
    this.succession = succession
    this.discovery = discovery
    this.leadership = leadership
    this.report = report
    this.heartbeats = heartbeats
    this.farewell = farewell
    this.parts = [heartbeats, checks, succession, leadership, discovery, report, adapterWatch, farewell, courier]
  }

  /** Call before any input. Heartbeats keep the ticks coming, so a long gap means that this process stood still. */
  awake(now: number): void {
    const {context, replica} = this
    const {timing} = context
    const pausedMs = now - this.awakeAtMs
    this.awakeAtMs = now
    if (pausedMs < silenceMs(timing) || !replica.isFormed) return
    context.counts.ownPauses++
    context.warn({
      code: 'PAUSED',
      message: `This process stood still for about ${(pausedMs / 1000).toFixed(1)} s. It accuses nobody, and checks its view.`,
      suggestions: ['If this host often pauses (swap, a busy hypervisor), start all members with --profile relaxed.'],
    })
    this.checks.startOver()
    this.heartbeats.startOver(now)
    this.report.expectMulticast(now)
    this.succession.abstainUntil(now + timing.checkMs / 2)
    const others = replica.view.succession.filter((entry) => entry !== replica.self)
    for (const entry of [...others.slice(0, 1), ...sample(context, others, ASKED_AFTER_PAUSE)]) {
      this.checks.suspect(now, entry)
    }
  }

  tick(now: number): void {
    this.awake(now)
    for (const part of this.parts) if (part.nextDeadline() <= now) part.tick(now)
  }

  nextDeadline(): number {
    let earliest = Infinity
    for (const part of this.parts) earliest = Math.min(earliest, part.nextDeadline())
    return earliest
  }

  private onMistaken(now: number, from: Sender): void {
    if (this.replica.view.isAlive(from.instance)) return
    this.discovery.keepLooking(now)
    this.discovery.approach(now, from)
  }

  private onInvite(now: number, {nonce, alone}: BodyOf<typeof INVITE>, from: Sender): void {
    const {replica, settings} = this
    if (this.farewell.isLeaving) return
    const self = {...replica.self, bulletin: this.report.bulletin}
    const snapshot = replica.view.snapshot(replica.ringTime(now))
    const entries = alone ? [self] : snapshot.entries.map((entry) => (entry.name === self.name ? self : entry))
    const stem = settings.nameIsDefault && !replica.isFormed ? settings.self.name : null
    // The leader may need a whole check to learn whether this name is free.
    this.discovery.keepLooking(now, 2 * settings.timing.checkMs)
    this.courier.send(now, from, JOIN, {nonce, view: {...snapshot, entries}, stem})
  }

  private onReject(now: number, {name, failure, freeName}: BodyOf<typeof REJECT>): void {
    const {replica} = this
    if (name !== replica.self.name) return
    if (!freeName || replica.isFormed) return this.sink.expelled(failure)
    replica.rename(freeName)
    this.sink.renamed(freeName)
    this.discovery.hurry(now)
  }
}
