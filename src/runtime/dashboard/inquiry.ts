import {setTimeout as sleep} from 'node:timers/promises'

import type {Reading} from '../../core/client/verdicts/health.js'
import {MusterError} from '../../core/errors.js'
import {monotonicMs} from '../net/driver.js'

const PERIOD_MS = 1000
/** However many events come, the question is asked no more often than this. */
const LEAST_GAP_MS = 100
/** An answer that is merely late counts as stale too, or a frozen source would look well until its timeout. */
const FRESH_FOR_MS = 2 * PERIOD_MS

type Ask<Value> = (last: Value | undefined) => Promise<Value | undefined>

/** Asks one question every second, and knows how far the last answer can be trusted. */
export class Inquiry<Value> {
  private value: Value | undefined
  private answeredAtMs = monotonicMs()
  private failure: MusterError | undefined
  private hurried = new AbortController()

  /** `ask` gives undefined when there is nobody to put the question to. */
  constructor(private readonly ask: Ask<Value>) {}

  read(): Reading<Value> {
    const agoMs = monotonicMs() - this.answeredAtMs
    const isLate = this.value !== undefined && agoMs > FRESH_FOR_MS
    return {value: this.value, agoMs, stale: this.failure?.message ?? (isLate ? 'The answer is late.' : undefined)}
  }

  async refresh(ask: Ask<Value> = this.ask): Promise<void> {
    try {
      this.value = await ask(this.value)
      this.answeredAtMs = monotonicMs()
      this.failure = undefined
    } catch (error) {
      if (!(error instanceof MusterError)) throw error
      this.failure = error
    }
  }

  hurry(): void {
    this.hurried.abort()
  }

  async repeat(signal: AbortSignal, onAnswer: () => void): Promise<void> {
    signal.addEventListener('abort', () => this.hurry())
    while (!signal.aborted) {
      this.hurried = new AbortController()
      await this.refresh()
      onAnswer()
      await sleep(LEAST_GAP_MS)
      if (this.failure) continue
      await sleep(PERIOD_MS - LEAST_GAP_MS, undefined, {signal: this.hurried.signal}).catch(() => {})
    }
  }
}
