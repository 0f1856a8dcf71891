/** Holds a sender to a rate, in bytes or in packets. */
export class Pacer {
  readyAtMs = -Infinity

  /** Timers are coarse, so time that went unused is made up for, as far back as `catchUpMs`. */
  constructor(private readonly catchUpMs = 5) {}

  spend(now: number, amount: number, perSecond: number): void {
    this.readyAtMs = Math.max(this.readyAtMs, now - this.catchUpMs) + (1000 * amount) / perSecond
  }
}
