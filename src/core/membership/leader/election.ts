import type {Timed} from '../../io.js'
import {DEATH} from '../../wire/messages/ring.js'
import type {Entry} from '../../wire/messages/ring-fields.js'
import {type Context, sample} from '../context.js'
import type {Checks} from '../detector/failure-detector.js'
import {type Check, ROUNDS} from '../detector/suspicion.js'
import type {Replica} from '../view/view-store.js'

/** For each senior in doubt, this many more are checked at once, so a dead rack of them costs few steps. */
const WIDENING = 4
const REPORTS_BEFORE_RELAY = 5
const CHECKS_BEFORE_SELF_RULE = 5

/** Knows who should act on a verdict, and keeps telling that member until the view shows it. */
export class Succession implements Timed {
  private readonly reports = new WeakMap<Check, number>()
  private reportAtMs = Infinity
  private reportedAtMs = -Infinity
  private orphanedAtMs = Infinity
  private abstainUntilMs = -Infinity

  constructor(
    private readonly context: Context,
    private readonly replica: Replica,
    private readonly checks: Checks,
  ) {}

  /** This member has found its leader gone, and no view says so yet. */
  get isOrphaned(): boolean {
    const {leader} = this.replica.view
    return leader !== undefined && this.isGone(leader)
  }

  /** Whether this member may issue views: it leads, or everybody ahead of it is gone, or none of them takes over. */
  isActing(now: number): boolean {
    const {replica, context} = this
    if (!replica.isFormed || now < this.abstainUntilMs) return false
    if (replica.isLeader || !this.isOrphaned) return replica.isLeader
    if (now >= this.orphanedAtMs + CHECKS_BEFORE_SELF_RULE * context.timing.checkMs) return true
    return replica.view.succession.find((entry) => !this.isGone(entry))?.instance === context.instance
  }

  /** The first in the order of succession, other than this member, that is not in doubt. */
  heir(): Entry | undefined {
    return this.replica.view.succession.find((entry) => entry.instance !== this.context.instance && this.isSound(entry))
  }

  abstainUntil(untilMs: number): void {
    this.abstainUntilMs = Math.max(this.abstainUntilMs, untilMs)
  }

  wake(now: number): void {
    this.reportAtMs = Math.min(this.reportAtMs, Math.max(now, this.reportedAtMs + this.roundMs / 10))
  }

  tick(now: number): void {
    const {view} = this.replica
    const open = [...this.checks.all].filter((check) => this.isOpen(check))
    this.orphanedAtMs = this.isOrphaned ? Math.min(this.orphanedAtMs, now) : Infinity
    this.reportAtMs = open.length > 0 ? now + 2 * this.roundMs : Infinity
    if (open.length === 0 || this.isActing(now)) return
    this.reportedAtMs = now
    this.checkSeniors(now)
    const heir = view.succession.find((entry) => this.isSound(entry))
    if (!heir || heir.instance === this.context.instance) return
    for (const check of open) if (check.verdict || check.successor) this.report(now, check, heir)
  }

  nextDeadline(): number {
    return this.reportAtMs
  }

  private get roundMs(): number {
    return this.context.timing.checkMs / ROUNDS
  }

  private isOpen({owned, isDoubted, subject}: Check): boolean {
    return owned && isDoubted && this.replica.view.isAlive(subject.instance)
  }

  private isGone({instance}: Entry): boolean {
    const check = this.checks.of(instance)
    return check?.verdict === 'left' || (check?.verdict !== undefined && check.owned)
  }

  private isSound({instance}: Entry): boolean {
    return !this.checks.of(instance)?.isDoubted
  }

  private checkSeniors(now: number): void {
    let allowance = 1
    for (const senior of this.replica.view.succession) {
      if (senior.instance === this.context.instance || allowance-- === 0) return
      const check = this.checks.suspect(now, senior, now - this.context.timing.checkMs / 2)
      if (!check) return
      if (check.isDoubted) allowance += WIDENING
    }
  }

  private report(now: number, check: Check, heir: Entry): void {
    const {context, replica} = this
    const {subject, nonce, successor = null} = check
    const death = {
      subject: subject.instance,
      nonce,
      stamp: replica.view.stamp,
      left: check.verdict === 'left',
      successor,
    }
    const reports = (this.reports.get(check) ?? 0) + 1
    this.reports.set(check, reports)
    context.counts.deathsSent++
    context.courier.insist(now, heir, DEATH, {to: heir.instance, ...death})
    if (reports !== REPORTS_BEFORE_RELAY) return
    // The way to the leader may be blocked from here alone.
    const helpers = [...check.helpers].flatMap((helper) => replica.view.find(helper) ?? [])
    for (const relay of sample(context, helpers, 1))
      context.courier.send(now, relay, DEATH, {to: relay.instance, ...death})
  }
}
