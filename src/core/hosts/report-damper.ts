import type {ServiceReport} from './api.js'

const FIRST_HOLD_MS = 2000
const LONGEST_HOLD_MS = 30_000
/** A service that has been well for this long has its earlier relapses forgotten. */
const FORGIVEN_AFTER_MS = 60_000
const RESTARTS_GAP_MS = 2000
const OUTPUT_GAP_MS = 60_000

const SEVERITY = {passing: 0, starting: 2, unknown: 3, failing: 3} as const
const severityOf = ({state, warning}: ServiceReport): number => SEVERITY[state] + Number(warning)

/**
 * Decides when a change in a service is told to the ring, where each costs a view. Bad news goes at once. Good news
 * waits longer with each relapse, as in BGP's flap damping, so a flapping service is shown as failing and costs nothing.
 */
export class ReportDamper {
  /** When `update` may next give something else for the same input. */
  dueAtMs = Infinity
  private toldAtMs = -Infinity
  private wellSinceMs = -Infinity
  private betterSinceMs = Infinity
  private relapses = 0

  constructor(public told: ServiceReport) {}

  update(now: number, actual: ServiceReport): void {
    const {told} = this
    const change = severityOf(actual) - severityOf(told)
    this.dueAtMs = Infinity
    this.betterSinceMs = change < 0 ? Math.min(this.betterSinceMs, now) : Infinity
    if (change > 0 || (change < 0 && this.hasCome(now, this.betterSinceMs + this.holdMs))) return this.tell(now, actual)
    if (actual.restarts !== told.restarts) {
      if (this.hasCome(now, this.toldAtMs + RESTARTS_GAP_MS)) this.tell(now, {...told, restarts: actual.restarts})
    } else if (change === 0 && (actual.output !== told.output || actual.state !== told.state)) {
      if (told.output === '' || this.hasCome(now, this.toldAtMs + OUTPUT_GAP_MS)) this.tell(now, actual)
    }
  }

  private get holdMs(): number {
    return this.relapses < 2 ? 0 : Math.min(LONGEST_HOLD_MS, FIRST_HOLD_MS * 2 ** (this.relapses - 2))
  }

  private hasCome(now: number, atMs: number): boolean {
    if (now < atMs) this.dueAtMs = Math.min(this.dueAtMs, atMs)
    return now >= atMs
  }

  private tell(now: number, report: ServiceReport): void {
    const {told} = this
    if (severityOf(report) < severityOf(told)) this.wellSinceMs = now
    else if (severityOf(report) > severityOf(told) && this.wellSinceMs >= this.toldAtMs) {
      this.relapses = now - this.wellSinceMs > FORGIVEN_AFTER_MS ? 1 : this.relapses + 1
    }
    if (severityOf(report) !== severityOf(told)) this.betterSinceMs = Infinity
    this.told = report
    this.toldAtMs = now
  }
}
