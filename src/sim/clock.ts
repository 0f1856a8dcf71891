import {uniformFloat64} from 'pure-rand/distribution/uniformFloat64'
import {xoroshiro128plus} from 'pure-rand/generator/xoroshiro128plus'
import TinyQueue from 'tinyqueue'

/** A chain this long of actions, each scheduled by the last for the same instant, will never end. */
const LONGEST_CHAIN = 100_000

export function seededRandom(seed: number): () => number {
  const generator = xoroshiro128plus(seed)
  generator.jump() // The first draws from neighbouring seeds are alike.
  return () => uniformFloat64(generator)
}

/** Virtual time, which jumps from one scheduled action to the next. */
export class Clock {
  now = 0
  private scheduled = 0
  private chain = 0
  private readonly queue = new TinyQueue<{atMs: number; order: number; chain: number; action: () => void}>(
    [],
    (a, b) => a.atMs - b.atMs || a.order - b.order,
  )

  at(atMs: number, action: () => void): void {
    const chain = atMs <= this.now ? this.chain + 1 : 0
    this.queue.push({atMs: Math.max(atMs, this.now), order: this.scheduled++, chain, action})
  }

  after(delayMs: number, action: () => void): void {
    this.at(this.now + delayMs, action)
  }

  /** Runs the next action due by `limitMs`. With none, moves to `limitMs` and returns false. */
  step(limitMs: number): boolean {
    const next = this.queue.peek()
    if (!next || next.atMs > limitMs) {
      this.now = limitMs
      this.chain = 0
      return false
    }
    this.queue.pop()
    this.chain = next.chain
    if (next.chain > LONGEST_CHAIN) throw new Error(`A deadline is stuck at ${this.now} ms`)
    this.now = next.atMs
    next.action()
    return true
  }
}
