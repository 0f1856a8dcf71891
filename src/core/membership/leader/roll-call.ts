import type {Instance} from '../../wire/fields.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {FailureDetector} from '../detector/failure-detector.js'
import type {Suspicion} from '../detector/suspicion.js'
import {isPresent} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'

/**
 * Before a leader convicts anybody it pings everybody, and then convicts all the silent in one view.
 * A member adopts only a view that lists it as alive. So a leader that is deaf, or on the far side of a partition,
 * convinces nobody whom it cannot hear.
 */
export class RollCall {
  /** Those that have not answered since `calledAtMs`. Empty between roll calls. */
  private readonly missing = new Set<Instance>()
  private calledAtMs = 0

  constructor(
    private readonly store: ViewStore,
    private readonly detector: FailureDetector,
  ) {}

  /**
   * Starts a roll call if there are suspects and none is running. Returns the absent once each has a verdict, and
   * nobody until then. `overdue` are the stalled members that are about to fail.
   */
  update(now: number, overdue: readonly MemberEntry[]): ReadonlySet<Instance> {
    const {missing, store, detector} = this
    let isComplete = this.review(now)
    if (missing.size === 0) {
      const hasSuspect = [...detector.all].some(
        ({needsRollCall, subject}) => needsRollCall && store.view.isAlive(subject.instance),
      )
      if (hasSuspect || overdue.length > 0) isComplete = this.call(now, [...store.view.alive, ...overdue])
    }
    return new Set(isComplete ? missing : [])
  }

  end(): void {
    this.missing.clear()
  }

  private call(now: number, members: readonly MemberEntry[]): boolean {
    this.calledAtMs = now
    for (const {instance} of members) this.missing.add(instance)
    return this.review(now)
  }

  private review(now: number): boolean {
    let isComplete = true
    for (const instance of this.missing) {
      const entry = this.store.view.find(instance)
      const suspicion = isPresent(entry) ? this.probe(now, entry) : undefined
      if (!suspicion) this.missing.delete(instance)
      else if (!suspicion.verdict) isComplete = false
    }
    return isComplete
  }

  /** Undefined once it has answered. */
  private probe(now: number, entry: MemberEntry): Suspicion | undefined {
    const {detector, calledAtMs} = this
    const running = detector.of(entry.instance)
    // Its watcher's DEATH is about to come, and taking the suspicion over now would set it back.
    const awaitsDeath = running?.port === 'refused' && !running.verdict
    if (awaitsDeath && !detector.answeredSince(now, entry, calledAtMs)) return running
    return detector.survey(now, entry, calledAtMs)
  }
}
