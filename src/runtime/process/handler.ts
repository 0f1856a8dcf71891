import {open} from 'node:fs/promises'
import type {Writable} from 'node:stream'

import type {Refusal} from '../../core/delivery/api.js'
import {LIMITS} from '../../core/limits.js'
import type {Message, SavedFile} from '../delivery/subscriber/inbox.js'
import {runShell} from './shell.js'

export const DEFAULT_EXEC_TIMEOUT_MS = 60_000

export interface HandlerSettings {
  readonly command: string
  readonly timeoutMs: number
  /** Where its stdout goes. A reader that pauses holds the handler up. */
  readonly stdout: Writable
  /** Where its stderr goes, as far as there is room. */
  readonly stderr: Writable
}

/** `--exec`. The command line is the operator's alone: what was published reaches it by stdin and variables. */
export class Handler {
  private running: AbortController | undefined

  constructor(private readonly settings: HandlerSettings) {}

  get isRunning(): boolean {
    return this.running !== undefined
  }

  async run(item: Message | SavedFile): Promise<Refusal | undefined> {
    this.running = new AbortController()
    try {
      if ('data' in item) return await this.execute(item, item.data)
      const file = await open(item.path)
      return await this.execute(item, file.fd).finally(() => file.close())
    } catch (error) {
      return {reason: 'handler-failed', exitCode: null, stderrTail: `muster: ${(error as Error).message}`}
    } finally {
      this.running = undefined
    }
  }

  /** Ends the handler that is running, with all that it has started. */
  kill(): void {
    this.running?.abort()
  }

  private async execute(item: Message | SavedFile, input: Buffer | number): Promise<Refusal | undefined> {
    const {command, timeoutMs, stdout, stderr} = this.settings
    let droppedBytes = 0
    const {exitCode, killedBy, stderrTail} = await runShell({
      command,
      timeoutMs,
      input,
      env: variablesOf(item),
      signal: this.running?.signal,
      onStdout: (chunk) => new Promise((resolve) => stdout.write(chunk, resolve)),
      onStderr(chunk) {
        if (stderr.writableLength < LIMITS.outputQueueBytes) stderr.write(chunk)
        else droppedBytes += chunk.length
      },
    })
    if (droppedBytes > 0)
      stderr.write(`\nwarning: ${droppedBytes} bytes of the handler's stderr were dropped unread.\n`)

    if (exitCode === 0) return undefined
    const note = killedBy === 'timeout' ? `\nmuster: killed after ${timeoutMs / 1000} s (--exec-timeout)` : ''
    return {reason: 'handler-failed', exitCode, stderrTail: stderrTail ? stderrTail + note : note.trimStart()}
  }
}

function variablesOf(item: Message | SavedFile): NodeJS.ProcessEnv {
  return {
    MUSTER_TOPIC: item.topic,
    MUSTER_SEQUENCE: String(item.sequence),
    MUSTER_PUBLISHER: item.publisher,
    MUSTER_REDELIVERED: String(item.redelivered),
    MUSTER_FILE: 'path' in item ? item.path : undefined,
    MUSTER_SHA256: 'path' in item ? item.sha256 : undefined,
  }
}
