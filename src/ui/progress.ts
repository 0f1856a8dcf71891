import stringWidth from 'string-width'

import type {PublishProgress} from '../core/delivery/api.js'
import {formatBytes} from './bytes.js'
import {formatDuration, plural, printable} from './text.js'

const RATE_WINDOW_MS = 2000
/** A publication that is over sooner needs no bar. */
const FIRST_FRAME_MS = 250
const BAR_CELLS = 16
const CLEAR_LINE = '\r\x1b[K'

interface Terminal {
  readonly columns: number
  write(text: string): unknown
}

/** One line on a terminal, drawn over itself. */
export class ProgressLine {
  private readonly samples: {atMs: number; sentBytes: number}[]
  private shown = ''

  constructor(
    private readonly terminal: Terminal,
    /** A stream has no known end, so it gets counts in place of a bar. */
    private readonly kind: 'file' | 'stream',
    private readonly startMs: number,
  ) {
    this.samples = [{atMs: startMs, sentBytes: 0}]
  }

  update(now: number, progress: PublishProgress): void {
    const {samples} = this
    samples.push({atMs: now, sentBytes: progress.sentBytes})
    while (samples.length > 2 && samples[0]!.atMs < now - RATE_WINDOW_MS) samples.shift()
    if (now - this.startMs < FIRST_FRAME_MS) return
    const rate = Math.max(0, (1000 * (progress.sentBytes - samples[0]!.sentBytes)) / (now - samples[0]!.atMs))
    const line = fit(this.describe(progress, Math.round(rate)), (this.terminal.columns || 80) - 1)
    if (line !== this.shown) this.terminal.write(`\r${line}\x1b[K`)
    this.shown = line
  }

  clear(): void {
    if (this.shown) this.terminal.write(CLEAR_LINE)
    this.shown = ''
  }

  private describe({bytes, sentBytes, completedMessages, stragglers}: PublishProgress, rate: number): string {
    const allSent = sentBytes >= bytes
    const behind = stragglers.map(({name, lagBytes}) => `${printable(name)} ${formatBytes(lagBytes)}`)
    const parts = [`${formatBytes(rate)}/s`]
    if (this.kind === 'stream') parts.unshift(plural(completedMessages, 'message'), formatBytes(sentBytes))
    else {
      const share = allSent ? 1 : sentBytes / bytes
      const bar = '█'.repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, '░')
      parts.unshift(bar, `${Math.floor(share * 100)}% of ${formatBytes(bytes)}`)
      if (behind.length === 0 && allSent) parts.push('waiting for the receipt')
      else if (behind.length === 0 && rate > 0)
        parts.push(`${formatDuration(Math.ceil((bytes - sentBytes) / rate) * 1000)} left`)
    }
    if (behind.length > 0) parts.push(`behind: ${behind.join(', ')}`)
    return parts.join('  ')
  }
}

/** A line that wraps cannot be drawn over. */
function fit(line: string, width: number): string {
  if (stringWidth(line) <= width) return line
  const characters = [...line].slice(0, width)
  while (characters.length > 0 && stringWidth(characters.join('')) >= width) characters.pop()
  return `${characters.join('')}…`
}
