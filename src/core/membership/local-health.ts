import type {Timing} from './timing.js'

/** As in memberlist. */
export const MAX_SLOWNESS = 8

/**
 * Lifeguard's local health multiplier. A member whose own timers fire late is short of processor, so it reads answers
 * late, and so may others on its machine. It multiplies its waits by `slowness`, and divides its budgets by it.
 */
export class LocalHealth {
  /** The time by which timers were late, halving every two check timeouts. */
  private lostMs = 0
  private updatedAtMs = -Infinity
  private multiplier = 1

  constructor(private readonly timing: Timing) {}

  /** A whole number, from 1 on a healthy host. */
  get slowness(): number {
    return this.multiplier
  }

  noteTick(now: number, dueAtMs: number): void {
    const {checkMs} = this.timing
    const lateMs = now - Math.max(dueAtMs, this.updatedAtMs)
    // Ordinary jitter does not count, and one long pause says little about the time after it.
    const countedMs = Math.min(Math.max(0, lateMs - checkMs / 40), checkMs / 2)
    this.lostMs = this.lostMs * 0.5 ** ((now - this.updatedAtMs) / (2 * checkMs)) + countedMs
    this.updatedAtMs = now
    this.multiplier = Math.min(MAX_SLOWNESS, 1 + Math.floor(this.lostMs / (checkMs / 4)))
  }
}
