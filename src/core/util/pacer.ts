/** Timers are coarse, so time that went unused is made up for, this far back. */
const CATCH_UP_MS = 5

/** Holds a sender to a rate. */
export class Pacer {
  readyAtMs = -Infinity

  spend(now: number, bytes: number, bytesPerSecond: number): void {
    this.readyAtMs = Math.max(this.readyAtMs, now - CATCH_UP_MS) + (1000 * bytes) / bytesPerSecond
  }
}
