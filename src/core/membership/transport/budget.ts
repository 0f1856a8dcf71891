import type {LocalHealth} from '../local-health.js'

/** A token bucket, which fills more slowly while this member is slow. */
export class Budget {
  private tokens: number
  private filledAtMs = -Infinity

  constructor(
    private readonly health: LocalHealth,
    private readonly limit: {readonly burst: number; readonly perSecond: number},
  ) {
    this.tokens = limit.burst
  }

  /** False if nothing is left for now. */
  spend(now: number): boolean {
    const {burst, perSecond} = this.limit
    const earned = ((now - this.filledAtMs) / 1000) * (perSecond / this.health.slowness)
    this.tokens = Math.min(burst, this.tokens + earned)
    this.filledAtMs = now
    if (this.tokens < 1) return false
    this.tokens--
    return true
  }
}
