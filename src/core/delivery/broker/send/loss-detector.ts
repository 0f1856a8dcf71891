import type {Ack} from '../../../wire/messages/delivery.js'
import type {RoundTrip} from './congestion/round-trip.js'
import type {RepairStamp} from './packet-log.js'
import type {Window} from './window.js'

const MIN_REORDER_MS = 1
const REORDER_SHARE_OF_BASE = 1 / 4
/** Each real loss shortens the wait by this factor, so that it ends on a path that no longer reorders. */
const REORDER_DECAY = 0.98
/** A hole that fills sooner after its repair than this share of the base round trip was not filled by the repair. */
const TOO_SOON_SHARE_OF_BASE = 3 / 4

/** A packet that one receiver has reported missing. */
export class Hole {
  /** `suspected`: it may only be late. `queued`: lost, and waiting for a repair. `repaired`: one has been sent. */
  state: 'suspected' | 'queued' | 'repaired' | 'closed' = 'suspected'
  repair: RepairStamp | undefined
  attempts = 0
  /** The first report that something sent after it, or after its last repair, had arrived without it. */
  overtakenAtMs: number | undefined
  /** From then to the last such report. */
  overtakenForMs = 0

  constructor(
    readonly window: Window,
    readonly packet: number,
  ) {}

  repaired(repair: RepairStamp): void {
    this.state = 'repaired'
    this.repair = repair
    this.overtakenAtMs = undefined
  }
}

export interface Findings {
  /** To be repaired, for the first time or again. */
  readonly lost: Hole[]
  /** The fate of every packet below this is known. */
  decidedEnd: number
  /** A packet that was taken for lost has arrived after all. */
  wasMistaken: boolean
}

/**
 * Decides when a hole is a loss, as RACK does (RFC 8985): something sent later has arrived, and a reordering window has
 * passed. That window is zero until the path is seen to reorder. There is no timer: only a report that the hole is
 * still there ends the wait, and the broker polls for one.
 */
export class LossDetector {
  repairsInFlight = 0
  /** The receiver has every packet below this but the holes. */
  private horizon: number
  private holes = new Map<number, Hole>()
  private reorderMs = 0

  constructor(
    private readonly window: Window,
    private readonly roundTrip: RoundTrip,
    private readonly start: number,
  ) {
    this.horizon = start
  }

  get hasHoles(): boolean {
    return this.holes.size > 0
  }

  /** The receiver is known to have had this packet. */
  has(packet: number): boolean {
    return packet >= this.start && packet < this.horizon && !this.holes.has(packet)
  }

  /** Looks at no more than `maxHoles`. `groupRepairOf` tells of repairs that other receivers have brought about. */
  update(
    now: number,
    ack: Ack,
    maxHoles: number,
    groupRepairOf: (packet: number) => RepairStamp | undefined,
  ): Findings {
    this.horizon = Math.min(ack.horizon, ack.received + this.window.capacity)
    this.repairsInFlight = 0
    const findings: Findings = {lost: [], decidedEnd: ack.horizon, wasMistaken: false}
    if (ack.holes.length === 0 && this.holes.size === 0) return findings

    const earlier = this.holes
    this.holes = new Map()
    for (const {from, to} of ack.holes) {
      for (let packet = from; packet < Math.min(to, this.horizon); packet++) {
        if (this.holes.size >= maxHoles) {
          this.horizon = packet
          break
        }
        const hole = earlier.get(packet) ?? new Hole(this.window, packet)
        earlier.delete(packet)
        this.holes.set(packet, hole)
        const groupRepair = hole.state === 'suspected' ? groupRepairOf(packet) : undefined
        if (groupRepair) hole.repaired(groupRepair)
        if (hole.state !== 'queued' && this.isLost(now, hole, ack)) findings.lost.push(hole)
        else if (hole.state === 'suspected') findings.decidedEnd = Math.min(findings.decidedEnd, packet)
      }
    }
    for (const hole of earlier.values()) {
      if (hole.packet < this.horizon) {
        const repair = hole.repair ?? groupRepairOf(hole.packet)
        const wasOnlyLate = !repair || now - repair.atMs < TOO_SOON_SHARE_OF_BASE * this.roundTrip.baseMs
        const repairWasLate = hole.repair !== undefined && hole.overtakenAtMs !== undefined
        findings.wasMistaken ||= wasOnlyLate && hole.state !== 'suspected' && hole.attempts <= 1
        if (wasOnlyLate || repairWasLate) this.widenReorderWindow(hole.overtakenForMs)
      }
      hole.state = 'closed'
    }
    return findings
  }

  close(): void {
    for (const hole of this.holes.values()) hole.state = 'closed'
  }

  private isLost(now: number, hole: Hole, {highest, poll}: Ack): boolean {
    const {repair} = hole
    if (repair && highest <= repair.sent && poll <= repair.poll) {
      this.repairsInFlight++
      return false
    }
    hole.overtakenAtMs ??= now
    hole.overtakenForMs = now - hole.overtakenAtMs
    // A strict receiver drops what comes early, so there is nothing to wait for.
    if (hole.overtakenForMs < this.reorderMs && !this.window.strict) return false
    this.reorderMs = this.reorderMs > MIN_REORDER_MS / 2 ? this.reorderMs * REORDER_DECAY : 0
    return true
  }

  private widenReorderWindow(lateByMs: number): void {
    const {baseMs, latestMs} = this.roundTrip
    const wantedMs = Math.max(REORDER_SHARE_OF_BASE * baseMs, Math.min(2 * lateByMs, latestMs))
    this.reorderMs = Math.max(this.reorderMs, MIN_REORDER_MS, wantedMs)
  }
}
