import type {Failure} from '../../errors.js'
import type {Endpoint} from '../../node/endpoint.js'
import {listNames} from '../../util/words.js'
import {HEARTBEATS_PER_PROCLAIM} from '../join/discovery.js'
import type {Ring} from '../ring.js'
import type {Timing} from '../timing.js'

/** Another ring proclaims itself regularly, so signs of it that stop for this many rounds are over. */
const QUIET_ROUNDS = 5
/** A client with the wrong key gives up sooner than this. */
const PERSISTENT_MS = 3000

/**
 * A member that cannot reach the rest founds a ring of its own, in which everybody is alive. This gathers the signs that
 * its view is not the whole cluster.
 */
export class IsolationWatch {
  private readonly quietMs: number
  private mismatch: {readonly failure: Failure; readonly sinceMs: number; readonly lastMs: number} | undefined

  constructor(
    private readonly endpoint: Pick<Endpoint, 'name' | 'onMismatch'>,
    private readonly ring: Ring,
    {heartbeatMs}: Timing,
  ) {
    this.quietMs = QUIET_ROUNDS * HEARTBEATS_PER_PROCLAIM * heartbeatMs
    endpoint.onMismatch((failure, now) => {
      this.mismatch = {failure, sinceMs: this.recentMismatch(now)?.sinceMs ?? now, lastMs: now}
    })
  }

  /** The reason for doubt, as a clause, if there is one. */
  describe(now: number): string | undefined {
    const {name} = this.endpoint
    const mismatch = this.recentMismatch(now)
    const isAlone = this.ring.store.view.alive.length === 1
    if (mismatch && (isAlone || mismatch.lastMs - mismatch.sinceMs >= PERSISTENT_MS)) {
      return `${name} hears a process with another ${mismatch.failure.code === 'WRONG_KEY' ? 'key' : 'wire version'}`
    }
    const peers = this.ring.discovery.seeds.silentPeers().map((peer) => ({name: peer}))
    return peers.length > 0 ? `${name} has never had an answer from ${listNames(peers)}` : undefined
  }

  private recentMismatch(now: number): typeof this.mismatch {
    return this.mismatch && now - this.mismatch.lastMs < this.quietMs ? this.mismatch : undefined
  }
}
