import type {Endpoint} from '../node/endpoint.js'
import {MOST_PERIODS} from '../wire/messages/agent.js'
import {type Archive, type Scope, SCOPES, type Witnessed} from './archive.js'

const TICK_MS = 1000
/** A tick this late means that the process stood still, or that the wall clock was set. */
const BREAK_MS = 2 * TICK_MS

interface OpenPeriod {
  readonly period: {witnessed: Scope; fromMs: number; toMs: number}
  readonly fromWallMs: number
}

/** Knows when this host was watching, in this run and in earlier ones, so that silence is never taken for calm. */
export class Witness {
  /** By this run's clock. */
  private readonly periods: Witnessed[]
  private readonly open = new Map<Scope, OpenPeriod>()
  private last: {readonly atMs: number; readonly wallMs: number}

  constructor(
    private readonly endpoint: Pick<Endpoint, 'environment' | 'timers'>,
    startMs: number,
    private readonly archive: Archive,
    private readonly isActiveBroker: () => boolean,
  ) {
    const wallMs = endpoint.environment.wallClock()
    this.last = {atMs: startMs, wallMs}
    this.periods = archive.periods
      .filter(({toMs}) => toMs <= wallMs)
      .map(({witnessed, fromMs, toMs}) => ({
        witnessed,
        fromMs: startMs - (wallMs - fromMs),
        toMs: startMs - (wallMs - toMs),
      }))
    const tick = (now: number): void => {
      this.review(now)
      endpoint.timers.at(now + TICK_MS, tick)
    }
    tick(startMs)
  }

  periodsUntil(now: number): readonly Witnessed[] {
    this.review(now)
    return this.periods
  }

  review(now: number): void {
    const wallMs = this.endpoint.environment.wallClock()
    if (Math.max(now - this.last.atMs, Math.abs(wallMs - this.last.wallMs)) > BREAK_MS) this.open.clear()
    this.last = {atMs: now, wallMs}
    for (const {period, fromWallMs} of this.open.values()) {
      period.toMs = now
      this.archive.add({witnessed: period.witnessed, fromMs: fromWallMs, toMs: wallMs})
    }
    for (const scope of SCOPES) {
      if (scope === 'topics' && !this.isActiveBroker()) this.open.delete(scope)
      else if (!this.open.has(scope)) this.begin(now, wallMs, scope)
    }
  }

  private begin(now: number, fromWallMs: number, witnessed: Scope): void {
    const period = {witnessed, fromMs: now, toMs: now}
    this.open.set(witnessed, {period, fromWallMs})
    if (this.periods.push(period) > MOST_PERIODS) this.periods.shift()
  }
}
