import type {ObservedEvent} from '../events.js'
import {LIMITS} from '../limits.js'
import type {Archive} from './archive.js'
import type {Period} from './periods.js'
import {repeatsOf} from './repeats.js'

/** A member's latest events, timed by this run's clock. */
export class EventLog {
  forgottenUpToMs = -Infinity
  private entries: {readonly atMs: number; readonly event: ObservedEvent}[] = []
  private archive: Archive | undefined
  private isArchived: (event: ObservedEvent) => boolean = () => false

  add(atMs: number, event: ObservedEvent): void {
    if (this.isArchived(event)) return
    if (this.entries.push({atMs, event}) > LIMITS.eventHistory) this.forgottenUpToMs = this.entries.shift()!.atMs
    this.archive?.add({event})
  }

  within(periods: readonly Period[]): ObservedEvent[] {
    return this.entries
      .filter(({atMs}) => periods.some(({fromMs, toMs}) => atMs > fromMs && atMs <= toMs))
      .map(({event}) => event)
  }

  /** Puts the events of earlier runs before those of this one, which go into the archive from now on. */
  continueFrom(archive: Archive, now: number, wallMs: number): void {
    const timeOf = (thenWallMs: number): number => now - Math.max(0, wallMs - thenWallMs)
    const ofThisRun = this.entries
    this.entries = archive.events.map((event) => ({atMs: timeOf(event.wallMs), event}))
    this.forgottenUpToMs = Math.max(this.forgottenUpToMs, timeOf(archive.forgottenUpToMs ?? -Infinity))
    this.isArchived = repeatsOf(archive.events)
    this.archive = archive
    for (const {atMs, event} of ofThisRun) this.add(atMs, event)
  }
}
