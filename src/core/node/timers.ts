import TinyQueue from 'tinyqueue'

import type {Tickable} from '../io.js'

interface Timer {
  readonly atMs: number
  readonly order: number
  action: ((now: number) => void) | undefined
}

export type Cancel = () => void

/** One-off deadlines, fired in order. A cancelled one keeps its slot until its time, so keep them off hot paths. */
export class Timers implements Tickable {
  private readonly queue = new TinyQueue<Timer>([], (a, b) => a.atMs - b.atMs || a.order - b.order)
  private added = 0

  at(atMs: number, action: (now: number) => void): Cancel {
    const entry: Timer = {atMs, order: this.added++, action}
    this.queue.push(entry)
    return () => (entry.action = undefined)
  }

  tick(now: number): void {
    while (this.nextDeadline() <= now) this.queue.pop()?.action?.(now)
  }

  nextDeadline(): number {
    while (this.queue.length > 0 && !this.queue.peek()?.action) this.queue.pop()
    return this.queue.peek()?.atMs ?? Infinity
  }
}
