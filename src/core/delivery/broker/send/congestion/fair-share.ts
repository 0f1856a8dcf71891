/** How far one topic may get ahead of another. */
const LEAD_PACKETS = 48
/** A topic that has sent nothing for this long is not waited for. */
const IDLE_MS = 50

/** One topic's standing. */
export class Share {
  /** Packets sent, each divided by the weight. */
  used = 0
  weight = 1
  seesQueue = false
  sentAtMs = -Infinity
}

/**
 * Keeps priorities in force where the bottleneck is not the broker's own socket. The scheduler chooses only among
 * topics that may send, and behind a short queue each is mostly waiting for its own congestion window. So of the busy
 * topics that see a queue, one that is ahead of its share waits. If the queue was its alone, it empties and the wait ends.
 */
export class FairShare {
  private readonly busy = new Set<Share>()

  isAhead(now: number, own: Share): boolean {
    if (!own.seesQueue || !this.busy.has(own)) return false
    for (const other of this.busy) {
      if (now - other.sentAtMs > IDLE_MS) this.busy.delete(other)
      else if (other.seesQueue && own.used - other.used > LEAD_PACKETS / own.weight) return true
    }
    return false
  }

  /** `packets` have left. `hasMore`: the topic has others waiting. */
  charge(now: number, own: Share, packets: number, hasMore: boolean): void {
    if (!hasMore) return void this.busy.delete(own)
    if (!this.busy.has(own) || now - own.sentAtMs > IDLE_MS) {
      this.busy.delete(own)
      const [other] = this.busy
      own.used = other?.used ?? 0
      this.busy.add(own)
    }
    own.sentAtMs = now
    own.used += packets / own.weight
    // A topic saves up no credit while others go freely.
    for (const other of this.busy) {
      if (now - other.sentAtMs > IDLE_MS) this.busy.delete(other)
      else other.used = Math.max(other.used, own.used - (2 * LEAD_PACKETS) / Math.min(own.weight, other.weight))
    }
  }
}
