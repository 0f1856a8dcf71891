import type {Lapse} from '../receipt.js'

const MAX_LAPSES = 1024
const NEVER_SEEN: Lapse = {reason: 'absent'}

export interface LapseRange {
  from: number
  to: number
  readonly lapse: Lapse
}

/** What one run of a subscriber has made of one publisher's messages, so that a repeat gets the same answer. */
export class History {
  /** The counter of the first message that has not come. */
  next = 0
  /** Of the last that has: its sequence number, its broker's instance, and when it came. */
  last = {sequence: 0, broker: '', atMs: 0}
  /** In order. Any other message below `next` was handed to the consumer, and not refused. */
  private readonly lapses: LapseRange[] = []

  /** `gapsSeen`: how many gaps the topic had reported when this publisher was last heard. */
  constructor(public gapsSeen: number) {}

  /** True if that leaves messages out. */
  skipTo(counter: number): boolean {
    if (counter <= this.next) return false
    this.noteLapse(this.next, counter, NEVER_SEEN)
    this.next = counter
    return true
  }

  noteLapse(from: number, to: number, lapse: Lapse): void {
    const {lapses} = this
    const index = lapses.findLastIndex((range) => range.from < from)
    const before = lapses[index]
    if (before?.to === from && isSameLapse(before.lapse, lapse)) before.to = to
    else lapses.splice(index + 1, 0, {from, to, lapse})
    // Forgetting errs on the side of "has not".
    if (lapses.length > MAX_LAPSES) lapses[1]!.from = lapses[0]!.from
    if (lapses.length > MAX_LAPSES) lapses.shift()
  }

  lapsesIn(from: number, to: number): LapseRange[] {
    return this.lapses
      .slice(this.lapses.findLastIndex((range) => range.to <= from) + 1)
      .filter((range) => range.from < to)
      .map((range) => ({from: Math.max(from, range.from), to: Math.min(to, range.to), lapse: range.lapse}))
  }
}

export function isSameLapse(a: Lapse, b: Lapse): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b)
}
