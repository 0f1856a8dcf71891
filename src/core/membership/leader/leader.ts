import type {Tickable} from '../../io.js'
import type {Instance} from '../../wire/fields.js'
import {BULLETIN, CHANGES, FAREWELL} from '../../wire/messages/ring.js'
import type {Delta, MemberMeta} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import type {FailureDetector} from '../detector/failure-detector.js'
import type {Suspicion} from '../detector/suspicion.js'
import type {JoinCoordinator} from '../join/join-coordinator.js'
import {withEvidence} from '../join/merge.js'
import {withMeta} from '../view/addresses.js'
import {isPresent, type View} from '../view/view.js'
import {ViewBuilder} from '../view/view-builder.js'
import type {ViewStore} from '../view/view-store.js'
import type {Election} from './election.js'

/** The first change goes out at once; those that follow within this time share a view. */
const BATCH_MS = 10
const CHECKS_FOR_A_SUCCESSOR = 2

/** What a member does while it may issue views: turns verdicts, applicants and bulletins into the next one. */
export class Leader implements Tickable {
  private readonly bulletins = new Map<Instance, MemberMeta>()
  private readonly forgotten = new Set<string>()
  private reviewAtMs = Infinity
  private reviewedAtMs = -Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly detector: FailureDetector,
    private readonly succession: Election,
    private readonly joins: JoinCoordinator,
  ) {
    context.transport.on(BULLETIN, (now, bulletin, from) => this.updateMeta(now, from.instance, bulletin))
  }

  found(now: number): void {
    this.store.issue(now, this.newBuilder(now).finish()!)
    this.wake(now)
  }

  updateMeta(now: number, instance: Instance, bulletin: MemberMeta): void {
    const listed = this.store.view.find(instance)
    const known = this.bulletins.get(instance) ?? listed?.bulletin
    if (!this.store.isLeader || !known || bulletin.edition <= known.edition) return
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
    const {store, succession} = this
    this.reviewAtMs = store.isLeader || succession.isOrphaned ? now + this.context.timing.heartbeatMs : Infinity
    if (succession.isActing(now)) return this.review(now)
    this.joins.clear()
    this.bulletins.clear()
    this.forgotten.clear()
  }

  nextDeadline(): number {
    return this.reviewAtMs
  }

  private newBuilder(now: number): ViewBuilder {
    return new ViewBuilder(this.store.view, this.context.instance, this.store.ringTime(now))
  }

  private review(now: number): void {
    const {store} = this
    const earlier = store.view
    const builder = this.newBuilder(now)
    const admitted = this.joins.admit(now, builder)
    for (const suspicion of [...this.detector.all]) this.judge(now, builder, suspicion)
    this.watchStalled(now, builder)
    this.applyRequests(builder)
    builder.expire()
    const delta = builder.finish()
    if (delta) {
      this.reviewedAtMs = now
      store.issue(now, delta)
      this.publish(now, delta, earlier)
      if (earlier.stamp.leader !== this.context.instance) this.takeOver(now, earlier)
    }
    for (const {from, stamp} of admitted) store.serve(now, from, stamp)
  }

  private judge(now: number, builder: ViewBuilder, suspicion: Suspicion): void {
    const {subject, successor, verdict} = suspicion
    const entry = builder.get(subject.name)
    if (entry?.instance !== subject.instance || !isPresent(entry) || !(suspicion.owned || verdict === 'left')) return
    // The old run stays listed until the new one can take its place in the same view, so that nobody sees it fail.
    const patienceMs = CHECKS_FOR_A_SUCCESSOR * this.context.timing.checkMs
    if (successor && verdict !== 'left' && now < suspicion.sightedAtMs + patienceMs) {
      return this.joins.invite(now, successor.instance, successor.address, false)
    }
    const isWaitedOut = entry.state === 'stalled' && verdict === 'unreachable'
    if (verdict && !isWaitedOut) builder.put(withEvidence(entry, verdict, builder.atMs))
  }

  /** Heartbeats bypass a stalled member, so the leader watches it. */
  private watchStalled(now: number, builder: ViewBuilder): void {
    for (const entry of this.store.view.entries.values()) {
      if (entry.state !== 'stalled' || builder.get(entry.name) !== entry) continue
      const stalledForMs = builder.atMs - entry.changedAtMs
      const suspicion = this.detector.suspect(now, entry, now - stalledForMs + 1)
      if (!suspicion) builder.put(withEvidence(entry, 'alive', builder.atMs))
      else if (suspicion.isDoubted && stalledForMs >= this.context.timing.stallMs) {
        builder.put({...withEvidence(entry, 'unreachable', builder.atMs), cause: 'stalled'})
      }
    }
  }

  private applyRequests(builder: ViewBuilder): void {
    for (const [instance, bulletin] of this.bulletins) {
      const entry = builder.get(this.store.view.find(instance)?.name ?? '')
      if (entry?.instance === instance && bulletin.edition > entry.bulletin.edition)
        builder.put(withMeta(entry, bulletin))
    }
    for (const name of this.forgotten) if (!isPresent(builder.get(name))) builder.remove(name)
    this.bulletins.clear()
    this.forgotten.clear()
  }

  private publish(now: number, delta: Delta, earlier: View): void {
    const {transport, counts, environment, instance} = this.context
    const {view} = this.store
    counts.viewsIssued++
    const changes = {stamp: view.stamp, clockMs: this.store.ringTime(now), deltas: [delta]}
    // A delta too long for the group is announced there by its stamp, and fetched.
    if (!transport.multicast(CHANGES, changes)) transport.multicast(CHANGES, {...changes, deltas: []})
    for (const member of view.alive) {
      const needsUnicast = member.bulletin.deaf || !environment.clusterConfig.multicast
      if (needsUnicast && member.instance !== instance && earlier.isAlive(member.instance)) {
        transport.send(now, member, CHANGES, changes)
      }
    }
    for (const entry of delta.entries) {
      if (entry.state === 'left' && earlier.isAlive(entry.instance))
        transport.send(now, entry, FAREWELL, {to: entry.instance})
    }
  }

  /** A new leader has no roster yet to tell it who fell with the old one, so it asks everybody. */
  private takeOver(now: number, earlier: View): void {
    const {view} = this.store
    this.context.counts.takeovers++
    const deposed = view.find(earlier.stamp.leader)
    if (deposed && deposed.state !== 'left') for (const member of view.alive) this.detector.suspect(now, member)
  }
}
