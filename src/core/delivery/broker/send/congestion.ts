// A stock Linux receive buffer holds about 180 full packets, and this much takes 30 ms at 100 Mbit/s.
const MAX_BYTES = 360_000
const MAX_PACKETS = 256
const FIRST_PACKETS = 64
const MIN_PACKETS = 8
const DECREASE = 0.7
const PACKETS_PER_INCREASE = 32
const LOSS_MEMORY_PACKETS = 512
const NOISE_MEMORY_PACKETS = 1024
const SAMPLE_PACKETS = 128
const HEAVY_LOSS = 0.35
/** A run of losses is congestion when chance would begin one so long less often than this, for each packet. */
const CHANCE = 1e-5

/**
 * Congestion control for one destination: how many packets may be on their way to it. A full queue drops packets in
 * runs, where a noisy link drops them singly, so only long runs and very heavy loss slow the stream.
 */
export class CongestionWindow {
  /** The recent share of packets lost. */
  loss = 0
  /** The same, leaving out what was put down to congestion, and slower to rise. */
  private noise = 0
  private packets = FIRST_PACKETS
  private maxPackets = MAX_PACKETS
  private slowStart = true
  private recoveredAt = 0
  private sampled = 0
  private sampleLost = 0

  get size(): number {
    return Math.floor(Math.min(this.packets, this.maxPackets))
  }

  setPayloadBytes(payloadBytes: number): void {
    this.maxPackets = Math.min(MAX_PACKETS, MAX_BYTES / payloadBytes)
  }

  /** Takes the fate of the `count` packets from `first`, with `sent` gone out by now. True if it has slowed down. */
  observe(first: number, count: number, lost: number, longestRun: number, sent: number): boolean {
    const tellingRun = Math.max(3, Math.log(CHANCE) / Math.log(Math.min(this.noise, HEAVY_LOSS)))
    let congested = longestRun >= tellingRun
    this.loss += (lost - count * this.loss) / Math.max(count, LOSS_MEMORY_PACKETS)
    this.sampled += count
    this.sampleLost += lost
    if (this.sampled >= SAMPLE_PACKETS) {
      congested ||= this.sampleLost > HEAVY_LOSS * this.sampled
      this.sampled = this.sampleLost = 0
    }

    if (!congested && first >= this.recoveredAt) {
      this.noise += (lost - count * this.noise) / Math.max(count, NOISE_MEMORY_PACKETS)
    }
    if (!congested) {
      const increase = (count - lost) / (this.slowStart ? 1 : PACKETS_PER_INCREASE)
      this.packets = Math.min(this.maxPackets, this.packets + increase)
      return false
    }
    // What was sent before the last decrease says nothing about its effect.
    if (first < this.recoveredAt) return false
    this.packets = Math.max(MIN_PACKETS, this.size * DECREASE)
    this.slowStart = false
    // The losses that led up to this were congestion too.
    this.noise *= DECREASE
    this.recoveredAt = sent
    return true
  }
}
