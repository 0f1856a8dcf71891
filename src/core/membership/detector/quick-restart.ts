import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Source} from '../transport/transport.js'
import type {ViewStore} from '../view/view-store.js'
import type {FailureDetector} from './failure-detector.js'
import type {Heartbeats} from './heartbeats.js'

/** These first few in the order of succession stand in for a downstream neighbour that does not speak up. */
const DEPUTY_WITNESSES = 3
const CLAIMS_KEPT_MS = 5000

/**
 * Catches a member that restarts before anybody has missed it, by three facts: a PROCLAIM says that its sender is not
 * in my ring, my view lists its name, and the instance differs. The failure detector then probes the old run, to tell a
 * restart from a twin. Where no PROCLAIM arrives, the new run's NOT_YOUR_NEIGHBOR in `Heartbeats` starts the same probe.
 */
export class QuickRestartWitness {
  private readonly claimants = new RecentMap<string, number>(CLAIMS_KEPT_MS, LIMITS.members)

  constructor(
    private readonly parts: {
      readonly store: ViewStore
      readonly detector: FailureDetector
      readonly heartbeats: Heartbeats
    },
  ) {}

  /** `from` has claimed the name of `listed`. False if that is for another member to report. */
  witness(now: number, listed: MemberEntry, from: Source): boolean {
    const {store, detector, heartbeats} = this.parts
    const {instance, address, adapter} = from
    if (from.group && !heartbeats.isUpstream(listed)) {
      if (!store.view.succession.slice(0, DEPUTY_WITNESSES).includes(store.self)) return false
      // One PROCLAIM comes once on each adapter, so only another on the same one is a repeat.
      const isRepeat = this.claimants.get(now, `${instance} ${adapter}`) !== undefined
      this.claimants.set(now, `${instance} ${adapter}`, now)
      if (!isRepeat) return false
      if (!store.isLeader) store.refer(now, from)
    }
    detector.sight(now, listed, {instance, address, detectedBy: 'proclaim', witness: store.self.name})
    return true
  }
}
