import {DelayLimit, type DelaySample} from './delay-limit.js'
import {LossLimit, type LossReport} from './loss-limit.js'
import {RoundTrip} from './round-trip.js'

// What the path does not hold may have to wait in the receiver's socket, and a stock Linux buffer takes about this much.
const MAX_QUEUED_BYTES = 360_000
const MAX_QUEUED_PACKETS = 256
/** A larger buffer takes more, in proportion. That means fewer acknowledgements, and more done at each wake-up. */
const BUFFER_BYTES_FOR_MAX_QUEUED = 1_500_000
/** Pacing spreads a window over less than a round trip, so that it smooths the flow and never limits it. */
const PACING_GAIN = 1.25

/** Congestion control for one receiver: how many packets may be in flight to it, and how fast they may leave. */
export class CongestionWindow {
  readonly roundTrip = new RoundTrip()
  /** The receiver's socket buffer, or zero if it has not said. */
  receiveBufferBytes = 0
  private readonly byDelay = new DelayLimit(this.roundTrip)
  private readonly byLoss = new LossLimit()
  private maxQueuedPackets = MAX_QUEUED_PACKETS

  /** In packets. */
  get size(): number {
    return Math.floor(Math.min(this.byDelay.packets, this.byLoss.packets))
  }

  /** The size, or less while the queue is let drain. */
  get allowed(): number {
    return this.roundTrip.isDraining ? Math.min(this.size, Math.floor(this.byDelay.drainPackets)) : this.size
  }

  get packetsPerSecond(): number {
    return (PACING_GAIN * this.size * 1000) / this.roundTrip.baseMs
  }

  /** The recent share of packets lost. */
  get loss(): number {
    return this.byLoss.loss
  }

  /** The last packet acknowledged had to wait on its way. */
  get seesQueue(): boolean {
    return this.roundTrip.latestMs > this.roundTrip.baseMs + this.byDelay.targetQueueMs / 2
  }

  setPayloadBytes(payloadBytes: number): void {
    const scale = Math.max(1, this.receiveBufferBytes / BUFFER_BYTES_FOR_MAX_QUEUED)
    this.maxQueuedPackets = scale * Math.min(MAX_QUEUED_PACKETS, MAX_QUEUED_BYTES / payloadBytes)
  }

  /** How many receivers get the same packets, this one included. */
  setGroupSize(members: number): void {
    this.byDelay.groupSize = members
  }

  observeDelay(now: number, sample: DelaySample): void {
    this.byDelay.sample(now, sample, this.maxQueuedPackets)
  }

  /** The stream has reached `sent`. True if the losses have cut the window. */
  observeLosses(report: LossReport, sent: number): boolean {
    return this.byLoss.observe(report, this.size, sent)
  }

  /** A packet that was counted as lost had only been overtaken. */
  retractLoss(): void {
    this.byLoss.undoCut()
  }
}
