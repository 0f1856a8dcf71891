import type {DeliveryFailure} from '../outcomes.js'

const MAX_FAILURES = 1024
const NEVER_SEEN: DeliveryFailure = {reason: 'absent'}

export interface FailureRange {
  from: number
  to: number
  readonly failure: DeliveryFailure
}

/** What one instance of a subscriber has made of one publisher's messages, so that a repeat gets the same answer. */
export class DedupState {
  /** The counter of the first message that has not come. */
  next = 0
  /** Of the last that has: its sequence number, its broker's instance, and when it came. */
  last = {sequence: 0, broker: '', atMs: 0}
  /** In order. Any other message below `next` was handed to the consumer, and not refused. */
  private readonly failures: FailureRange[] = []

  /** `gapsSeen`: how many gaps the topic had reported when this publisher was last heard. */
  constructor(public gapsSeen: number) {}

  isRepeat(counter: number): boolean {
    return counter < this.next
  }

  /** How many of `count` messages from `counter` on have come before. Those are always the first. */
  repeatsAmong(counter: number, count: number): number {
    return Math.min(count, Math.max(0, this.next - counter))
  }

  /** True if that leaves messages out. */
  skipTo(counter: number): boolean {
    if (counter <= this.next) return false
    this.noteFailure(this.next, counter, NEVER_SEEN)
    this.next = counter
    return true
  }

  noteFailure(from: number, to: number, failure: DeliveryFailure): void {
    const {failures} = this
    const index = failures.findLastIndex((range) => range.from < from)
    const before = failures[index]
    if (before?.to === from && isSameFailure(before.failure, failure)) before.to = to
    else failures.splice(index + 1, 0, {from, to, failure})
    // Forgetting errs on the side of "has not".
    if (failures.length > MAX_FAILURES) {
      const oldest = failures.shift()!
      failures[0]!.from = oldest.from
    }
  }

  failuresIn(from: number, to: number): FailureRange[] {
    return this.failures
      .slice(this.failures.findLastIndex((range) => range.to <= from) + 1)
      .filter((range) => range.from < to)
      .map((range) => ({from: Math.max(from, range.from), to: Math.min(to, range.to), failure: range.failure}))
  }
}

export function isSameFailure(a: DeliveryFailure, b: DeliveryFailure): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b)
}
