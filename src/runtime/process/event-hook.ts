import {spawn} from 'node:child_process'
import type {Socket} from 'node:net'
import {setTimeout as sleep} from 'node:timers/promises'

import type {Failure} from '../../core/errors.js'
import {LIMITS} from '../../core/limits.js'
import type {ClusterEvent} from '../event-record.js'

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
  private killRunning: (() => void) | undefined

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
    this.killRunning?.()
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
  private run(event: ClusterEvent): Promise<string | undefined> {
    const {command, timeoutMs = DEFAULT_TIMEOUT_MS, onOutput} = this.options
    return new Promise((resolve, reject) => {
      // `cat` turns Node's socket into a pipe, which the command can open as /dev/stdin.
      const args = ['-c', 'cat | /bin/sh -c "$0"', command]
      // In a process group of its own, so that what it has started ends with it.
      const child = spawn('/bin/sh', args, {detached: true, env: {...process.env, ...variablesOf(event)}})
      child.on('error', reject)
      if (child.pid === undefined) return
      let killedFor: string | undefined
      const kill = (why: string): void => {
        killedFor = why
        process.kill(-child.pid!, 'SIGKILL')
      }
      const timer = setTimeout(() => kill(`was killed after ${timeoutMs} ms`), timeoutMs)
      this.killRunning = () => kill('was killed as the member stopped')
      for (const stream of [child.stdout, child.stderr] as Socket[])
        stream.setEncoding('utf8').on('data', onOutput).unref()
      // A command need not read its stdin.
      child.stdin.on('error', () => {}).end(`${JSON.stringify(event)}\n`)
      child.on('exit', (code, signal) => {
        clearTimeout(timer)
        this.killRunning = undefined
        resolve(killedFor ?? (code === 0 ? undefined : signal ? `died of ${signal}` : `exited with ${code}`))
      })
    })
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
