import type {Timed} from '../../io.js'
import type {Instance} from '../../wire/fields.js'
import {BULLETIN, CHANGES, FAREWELL} from '../../wire/messages/ring.js'
import type {Bulletin, Delta} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import type {Checks} from '../detector/failure-detector.js'
import type {Check} from '../detector/suspicion.js'
import type {Admissions} from '../join/join-coordinator.js'
import {withEvidence} from '../join/merge.js'
import {isPresent, type View} from '../view/view.js'
import {Draft} from '../view/view-builder.js'
import type {Replica} from '../view/view-store.js'
import type {Succession} from './election.js'

/** The first change goes out at once; those that follow within this time share a view. */
const BATCH_MS = 10
const CHECKS_FOR_A_SUCCESSOR = 2

/** What a member does while it may issue views: turns verdicts, applicants and bulletins into the next one. */
export class Leadership implements Timed {
  private readonly bulletins = new Map<Instance, Bulletin>()
  private readonly forgotten = new Set<string>()
  private reviewAtMs = Infinity
  private reviewedAtMs = -Infinity

  constructor(
    private readonly context: Context,
    private readonly replica: Replica,
    private readonly checks: Checks,
    private readonly succession: Succession,
    private readonly admissions: Admissions,
  ) {
    context.courier.on(BULLETIN, (now, bulletin, from) => this.post(now, from.instance, bulletin))
  }

  found(now: number): void {
    this.replica.issue(now, this.newDraft(now).finish()!)
    this.wake(now)
  }

  post(now: number, instance: Instance, bulletin: Bulletin): void {
    const listed = this.replica.view.find(instance)
    const known = this.bulletins.get(instance) ?? listed?.bulletin
    if (!this.replica.isLeader || !known || bulletin.edition <= known.edition) return
    this.bulletins.set(instance, bulletin)
    this.wake(now)
  }

  forget(now: number, name: string): void {
    this.forgotten.add(name)
    this.wake(now)
  }

  wake(now: number): void {
    this.reviewAtMs = Math.min(this.reviewAtMs, Math.max(now, this.reviewedAtMs + BATCH_MS))
  }

  tick(now: number): void {
    const {replica, succession} = this
    this.reviewAtMs = replica.isLeader || succession.isOrphaned ? now + this.context.timing.heartbeatMs : Infinity
    if (succession.isActing(now)) return this.review(now)
    this.admissions.clear()
    this.bulletins.clear()
    this.forgotten.clear()
  }

  nextDeadline(): number {
    return this.reviewAtMs
  }

  private newDraft(now: number): Draft {
    return new Draft(this.replica.view, this.context.instance, this.replica.ringTime(now))
  }

  private review(now: number): void {
    const {replica} = this
    const earlier = replica.view
    const draft = this.newDraft(now)
    const admitted = this.admissions.admit(now, draft)
    for (const check of [...this.checks.all]) this.judge(now, draft, check)
    this.watchStalled(now, draft)
    this.applyRequests(draft)
    draft.expire()
    const delta = draft.finish()
    if (delta) {
      this.reviewedAtMs = now
      replica.issue(now, delta)
      this.publish(now, delta, earlier)
      if (earlier.stamp.leader !== this.context.instance) this.takeOver(now, earlier)
    }
    for (const {from, stamp} of admitted) replica.serve(now, from, stamp)
  }

  private judge(now: number, draft: Draft, check: Check): void {
    const {subject, successor, verdict} = check
    const entry = draft.get(subject.name)
    if (entry?.instance !== subject.instance || !isPresent(entry) || !(check.owned || verdict === 'left')) return
    // The old run stays listed until the new one can take its place in the same view, so that nobody sees it fail.
    const patienceMs = CHECKS_FOR_A_SUCCESSOR * this.context.timing.checkMs
    if (successor && verdict !== 'left' && now < check.sightedAtMs + patienceMs) {
      return this.admissions.invite(now, successor.instance, successor.address, false)
    }
    const isWaitedOut = entry.state === 'stalled' && verdict === 'unreachable'
    if (verdict && !isWaitedOut) draft.put(withEvidence(entry, verdict, draft.atMs))
  }

  /** Heartbeats bypass a stalled member, so the leader watches it. */
  private watchStalled(now: number, draft: Draft): void {
    for (const entry of this.replica.view.entries.values()) {
      if (entry.state !== 'stalled' || draft.get(entry.name) !== entry) continue
      const stalledForMs = draft.atMs - entry.changedAtMs
      const check = this.checks.suspect(now, entry, now - stalledForMs + 1)
      if (!check) draft.put(withEvidence(entry, 'alive', draft.atMs))
      else if (check.isDoubted && stalledForMs >= this.context.timing.stallMs) {
        draft.put({...withEvidence(entry, 'unreachable', draft.atMs), cause: 'stalled'})
      }
    }
  }

  private applyRequests(draft: Draft): void {
    for (const [instance, bulletin] of this.bulletins) {
      const entry = draft.get(this.replica.view.find(instance)?.name ?? '')
      if (entry?.instance === instance && bulletin.edition > entry.bulletin.edition) draft.put({...entry, bulletin})
    }
    for (const name of this.forgotten) if (!isPresent(draft.get(name))) draft.remove(name)
    this.bulletins.clear()
    this.forgotten.clear()
  }

  private publish(now: number, delta: Delta, earlier: View): void {
    const {courier, counts, environment, instance} = this.context
    const {view} = this.replica
    counts.viewsIssued++
    const changes = {stamp: view.stamp, clockMs: this.replica.ringTime(now), deltas: [delta]}
    // A delta too long for the group is announced there by its stamp, and fetched.
    if (!courier.multicast(CHANGES, changes)) courier.multicast(CHANGES, {...changes, deltas: []})
    for (const member of view.alive) {
      const needsUnicast = member.bulletin.deaf || !environment.site.multicast
      if (needsUnicast && member.instance !== instance && earlier.isAlive(member.instance)) {
        courier.send(now, member, CHANGES, changes)
      }
    }
    for (const entry of delta.entries) {
      if (entry.state === 'left' && earlier.isAlive(entry.instance))
        courier.send(now, entry, FAREWELL, {to: entry.instance})
    }
  }

  /** A new leader has no roster yet to tell it who fell with the old one, so it asks everybody. */
  private takeOver(now: number, earlier: View): void {
    const {view} = this.replica
    this.context.counts.takeovers++
    const deposed = view.find(earlier.stamp.leader)
    if (deposed && deposed.state !== 'left') for (const member of view.alive) this.checks.suspect(now, member)
  }
}
