// A host's event history on disk: a header line, then one JSON line for each entry. Lines are appended, and now and then
// the file is written anew without what has been forgotten. No fault of it stops the host.
import {constants, readFileSync, statSync} from 'node:fs'
import {appendFile} from 'node:fs/promises'
import {dirname, join} from 'node:path'

import * as v from 'valibot'

import type {Failure} from '../../core/errors.js'
import {Archive, type ArchiveEntry, SCOPES} from '../../core/history/archive.js'
import {LIMITS} from '../../core/limits.js'
import {observedEvent} from '../../core/wire/messages/agent.js'
import {removeAbandonedDrafts, writeAtomically} from './atomic-write.js'
import {slug} from './stored-file.js'

const HEADER = {format: 'muster-events', version: 1} as const
const MOST_LINES = 2 * LIMITS.eventHistory
/** Well above `MOST_LINES` of the longest entries. */
const LARGEST_BYTES = 128 * 1024 * 1024
/** How often an idle host notes that it is still watching, and how soon it tries again after a failed write. */
const CHECKPOINT_MS = 30_000

const header = v.object({format: v.literal(HEADER.format), version: v.number()})
const entry = v.union([
  v.object({event: observedEvent}),
  v.object({witnessed: v.picklist(SCOPES), fromMs: v.number(), toMs: v.number()}),
  v.object({forgottenUpToMs: v.number()}),
])

export function historyPath(stateFolder: string, member: string): string {
  return join(stateFolder, 'events', `${slug(member)}.jsonl`)
}

/** Keeps an archive and its file alike. */
export class HistoryFile {
  readonly archive = new Archive()
  private events: ArchiveEntry[] = []
  /** The latest of each period that has grown since the last write. */
  private readonly periods = new Map<string, ArchiveEntry>()
  /** Infinity while the file may end in a torn line, so that the next write replaces it. */
  private lines = Infinity
  private hasFailed = false
  private isQueued = false
  private writing: Promise<void> = Promise.resolve()
  private timer: NodeJS.Timeout | undefined

  constructor(
    private readonly path: string,
    private readonly warn: (warning: Failure) => void,
  ) {
    try {
      this.load()
      this.archive.onAdd = (added) => this.note(added)
    } catch (error) {
      warn({
        code: 'STATE_UNREADABLE',
        message: `Cannot read the event history at ${path}, so new events are kept in memory only: ${(error as Error).message}.`,
        suggestions: ['Mend the file or move it away, and then restart.'],
      })
    }
  }

  /** Resolves once all that has been added is on disk, or has failed to get there. */
  flush(): Promise<void> {
    if (this.isQueued) return this.writing
    this.isQueued = true
    return (this.writing = this.writing.then(() => this.write()))
  }

  async close(): Promise<void> {
    await this.flush()
    clearTimeout(this.timer)
  }

  private load(): void {
    const found = statSync(this.path, {throwIfNoEntry: false})
    if (!found) return
    if (!found.isFile() || found.size > LARGEST_BYTES) throw new Error('it is too large, or not a plain file')
    // What follows the last newline is a write that was cut short.
    const [first, ...lines] = readFileSync(this.path, 'utf8')
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.trim())
    if (first === undefined) return
    const version = parseLine(header, first)?.version
    if (version === undefined) throw new Error('it has no format and version')
    if (version > HEADER.version) throw new Error(`its version, ${version}, is newer than this muster's`)
    const entries = lines.map((line) => parseLine(entry, line))
    for (const one of withoutDoubtfulPeriods(entries)) this.archive.add(one)
    if (!entries.includes(undefined)) return
    this.warn({
      code: 'STATE_CORRUPT',
      message: `The event history at ${this.path} has damaged lines, which are left out.`,
      suggestions: ['`muster events` asks other hosts for that time. Check the disk.'],
    })
  }

  private note(added: ArchiveEntry): void {
    if ('witnessed' in added) this.periods.set(`${added.witnessed} ${added.fromMs}`, added)
    else this.events.push(added)
    if ('event' in added && !this.hasFailed) void this.flush()
    else this.timer ??= setTimeout(() => void this.flush(), CHECKPOINT_MS).unref()
  }

  private async write(): Promise<void> {
    // Periods come last, so that a torn write never claims a time whose events it lacks.
    const added = [...this.events, ...this.periods.values()]
    this.events = []
    this.periods.clear()
    this.isQueued = false
    clearTimeout(this.timer)
    this.timer = undefined
    if (added.length === 0 && !this.hasFailed) return
    try {
      if (this.lines + added.length > MOST_LINES) await this.rewrite()
      else await this.append(added)
      this.hasFailed = false
    } catch (error) {
      this.lines = Infinity
      if (this.hasFailed) return
      this.hasFailed = true
      this.warn({
        code: 'STATE_NOT_SAVED',
        message: `Cannot write the event history at ${this.path}: ${(error as Error).message}.`,
        suggestions: ['Free some space there. Until then, new events are kept in memory only.'],
      })
    }
  }

  private async append(entries: readonly ArchiveEntry[]): Promise<void> {
    // Without O_CREAT: a file that somebody has removed must come back whole, with its header.
    await appendFile(this.path, toLines(entries), {flag: constants.O_WRONLY | constants.O_APPEND, flush: true})
    this.lines += entries.length
  }

  private async rewrite(): Promise<void> {
    const entries = this.archive.entries()
    await writeAtomically(this.path, toLines([HEADER, ...entries]))
    await removeAbandonedDrafts(dirname(this.path))
    this.lines = entries.length
  }
}

function toLines(items: readonly unknown[]): string {
  return items.map((item) => `${JSON.stringify(item)}\n`).join('')
}

function parseLine<Item>(schema: v.GenericSchema<unknown, Item>, line: string): Item | undefined {
  try {
    return v.parse(schema, JSON.parse(line))
  } catch {
    return undefined
  }
}

/** A damaged line may have been an event, so the time up to the next event no longer counts as witnessed. */
function withoutDoubtfulPeriods(entries: readonly (ArchiveEntry | undefined)[]): ArchiveEntry[] {
  const readable = entries.filter((one) => one !== undefined)
  if (readable.length === entries.length) return readable
  const next = entries.slice(entries.lastIndexOf(undefined)).find((one) => one !== undefined && 'event' in one)
  const trustedFromMs = next?.event.wallMs ?? Infinity
  return readable.flatMap((one): ArchiveEntry[] => {
    if (!('witnessed' in one)) return [one]
    return one.toMs > trustedFromMs ? [{...one, fromMs: Math.max(one.fromMs, trustedFromMs)}] : []
  })
}
