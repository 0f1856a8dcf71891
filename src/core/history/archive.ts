import type {ObservedEvent} from '../events.js'
import {LIMITS} from '../limits.js'
import {BoundedMap} from '../util/bounded-map.js'
import {MOST_PERIODS} from '../wire/messages/agent.js'
import type {Period} from './periods.js'

/** Every member witnesses the ring; only the active broker witnesses the topics. */
export const SCOPES = ['ring', 'topics'] as const
export type Scope = (typeof SCOPES)[number]

export interface Witnessed extends Period {
  readonly witnessed: Scope
}

export type ArchiveEntry = {readonly event: ObservedEvent} | Witnessed | {readonly forgottenUpToMs: number}

/** What a host keeps of its history from one run to the next. No other clock lasts, so all times are the wall clock's. */
export class Archive {
  readonly events: ObservedEvent[] = []
  forgottenUpToMs: number | undefined
  onAdd: ((entry: ArchiveEntry) => void) | undefined
  private readonly periodsByStart = new BoundedMap<string, Witnessed>(MOST_PERIODS)

  get periods(): Witnessed[] {
    return [...this.periodsByStart.values()]
  }

  /** A period replaces one of the same scope and start. */
  add(entry: ArchiveEntry): void {
    if ('witnessed' in entry) this.periodsByStart.set(`${entry.witnessed} ${entry.fromMs}`, entry)
    else if ('forgottenUpToMs' in entry) this.forgottenUpToMs = entry.forgottenUpToMs
    else if (this.events.push(entry.event) > LIMITS.eventHistory) this.forgottenUpToMs = this.events.shift()!.wallMs
    this.onAdd?.(entry)
  }

  /** All of it, as few entries as will make it again. */
  entries(): ArchiveEntry[] {
    const {forgottenUpToMs} = this
    return [
      ...(forgottenUpToMs === undefined ? [] : [{forgottenUpToMs}]),
      ...this.events.map((event) => ({event})),
      ...this.periods,
    ]
  }
}
