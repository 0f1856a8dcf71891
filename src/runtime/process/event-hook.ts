import {StringDecoder} from 'node:string_decoder'
import {setTimeout as sleep} from 'node:timers/promises'

import type {Failure} from '../../core/errors.js'
import {LIMITS} from '../../core/limits.js'
import type {ClusterEvent} from '../event-record.js'
import {runShell} from './shell.js'

const DEFAULT_TIMEOUT_MS = 30_000
const CLOSING_MS = 2000

export interface HookOptions {
  /** For the shell. Nothing of an event ever becomes part of it. */
  readonly command: string
  readonly timeoutMs?: number
  readonly onOutput: (text: string) => void
  readonly onWarning: (warning: Failure) => void
}

/** Runs a command for each event, one at a time and in order. Nothing ever waits for it. */
export class EventHook {
  private readonly queue: ClusterEvent[] = []
  private dropped = 0
  private working: Promise<void> | undefined
  private readonly stopping = new AbortController()

  constructor(private readonly options: HookOptions) {}

  push(event: ClusterEvent): void {
    if (this.queue.length < LIMITS.hookQueue) this.queue.push(event)
    else if (this.dropped++ === 0) this.warnOfDrop(`has ${LIMITS.hookQueue} events waiting, so newer ones pass it by`)
    this.working ??= this.work()
  }

  /** Gives what is waiting a moment to run. */
  async close(): Promise<void> {
    await Promise.race([this.working, sleep(CLOSING_MS, undefined, {ref: false})])
    this.dropped += this.queue.splice(0).length
    this.stopping.abort()
    await this.working
  }

  private async work(): Promise<void> {
    // Starting a process takes milliseconds, which the input at hand should not wait for.
    await sleep(0)
    for (let event = this.queue.shift(); event; event = this.queue.shift()) {
      const problem = await this.run(event).catch((error: Error) => `could not start (${error.message})`)
      if (!problem) continue
      this.options.onWarning({
        code: 'HOOK_FAILED',
        message: `The --on-event command ${problem} on "${event.type} ${event.member}".`,
        suggestions: ['Try it by hand with an event on its stdin. --on-event-timeout sets its time limit.'],
      })
    }
    if (this.dropped > 0) this.warnOfDrop(`was not run for ${this.dropped} events`)
    this.dropped = 0
    this.working = undefined
  }

  /** Resolves with what went wrong, if anything did. */
  private async run(event: ClusterEvent): Promise<string | undefined> {
    const {command, timeoutMs = DEFAULT_TIMEOUT_MS, onOutput} = this.options
    const [stdout, stderr] = [new StringDecoder(), new StringDecoder()]
    const {exitCode, killedBy} = await runShell({
      command,
      timeoutMs,
      env: variablesOf(event),
      input: Buffer.from(`${JSON.stringify(event)}\n`),
      signal: this.stopping.signal,
      onStdout: (chunk) => onOutput(stdout.write(chunk)),
      onStderr: (chunk) => onOutput(stderr.write(chunk)),
    })
    if (killedBy === 'timeout') return `was killed after ${timeoutMs} ms`
    if (killedBy === 'abort') return 'was killed as the member stopped'
    return exitCode === 0 ? undefined : `exited with ${exitCode}`
  }

  private warnOfDrop(what: string): void {
    this.options.onWarning({
      code: 'HOOK_DROPPED',
      message: `The --on-event command ${what}.`,
      suggestions: ['Make it quicker, or read `muster events --follow --json` instead.'],
    })
  }
}

/** `previousInstance` becomes MUSTER_PREVIOUS_INSTANCE, and so on. The type is also MUSTER_EVENT. */
function variablesOf(event: ClusterEvent): Record<string, string> {
  const fields = Object.entries({event: event.type, ...event})
  return Object.fromEntries(
    fields.map(([key, value]) => [`MUSTER_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`, String(value ?? '')]),
  )
}
