import type {FailureCause} from '../../events.js'
import type {TcpProbeResult} from '../../io.js'
import type {Instance} from '../../wire/fields.js'
import type {MemberEntry, Sighting} from '../../wire/messages/ring-fields.js'
import type {Source} from '../transport/transport.js'

/** A check counts rounds of pings, not time, so a checker that is itself held up concludes nothing sooner. */
export const ROUNDS = 20
/** With the port refused, the pings only have to rule out a firewall that rejects TCP. */
export const ROUNDS_TO_DOUBT = 4

/** `replaced`: a new run of the same name answers at its address. */
export type ProbeVerdict = FailureCause | 'left' | 'replaced'

/** What one member has found out about one instance that it cannot hear. */
export class Suspicion {
  round = 0
  nextRoundAtMs: number
  /** This member acts on the verdict. Otherwise it only gives its opinion. */
  owned = false
  /** Only a merge wants to know. */
  forMerge = false
  port: TcpProbeResult = 'unreachable'
  /** Somebody else has its address: another name, or a member of another cluster. */
  usurped = false
  /** Known at first hand, which no silence can change. */
  certainty: 'left' | 'replaced' | undefined
  successor: Sighting | undefined
  sightedAtMs = Infinity
  /** The verdict, or else whether it was in doubt, when that was last made known. */
  announced: ProbeVerdict | boolean = false
  /** Whether there was anybody to ask for an opinion. */
  hasHelpers = false
  /** Those that have given one. */
  readonly helpers = new Set<Instance>()
  readonly requesters = new Map<Instance, {readonly sender: Source; readonly nonce: number}>()

  constructor(
    now: number,
    readonly subject: MemberEntry,
    readonly nonce: number,
    public wantedUntilMs: number,
  ) {
    this.nextRoundAtMs = now
  }

  get verdict(): ProbeVerdict | undefined {
    if (this.certainty) return this.certainty
    // The subject may be starting again on another port, so a usurper gives it the whole time.
    if (this.usurped) return this.round > ROUNDS ? 'crashed' : undefined
    if (this.port === 'refused') return this.round > ROUNDS_TO_DOUBT ? 'crashed' : undefined
    if (this.port === 'accepted') return this.round > ROUNDS ? 'stalled' : undefined
    // Whoever hears nobody at all is more likely cut off itself, and lets the others speak first.
    const isolated = this.hasHelpers && this.helpers.size === 0
    return this.round > (isolated ? 2 * ROUNDS : ROUNDS) ? 'unreachable' : undefined
  }

  /** There is reason enough to look past the subject for a leader. */
  get isDoubted(): boolean {
    return this.round > ROUNDS_TO_DOUBT || this.certainty !== undefined || this.successor !== undefined
  }

  sight(now: number, successor: Sighting): void {
    if (this.successor?.instance !== successor.instance) this.successor = successor
    this.sightedAtMs = Math.min(this.sightedAtMs, now)
  }
}
