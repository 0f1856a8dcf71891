import {type ChildProcess, spawn} from 'node:child_process'
import {once} from 'node:events'
import {open} from 'node:fs/promises'
import type {Socket} from 'node:net'
import {constants} from 'node:os'
import type {Writable} from 'node:stream'

import type {Refusal} from '../../core/delivery/api.js'
import {LIMITS} from '../../core/limits.js'
import type {Message, SavedFile} from '../delivery/subscriber/inbox.js'

export const DEFAULT_EXEC_TIMEOUT_MS = 60_000
const TAIL_BYTES = 2048
const KILL_AFTER_TERM_MS = 1000
/** A service that the handler started may hold its output open for ever. */
const LAST_OUTPUT_MS = 100
/** As timeout(1) and the shell have them. */
const [TIMED_OUT, SIGNALLED] = [124, 128]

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
  private child: ChildProcess | undefined

  constructor(private readonly settings: HandlerSettings) {}

  get isRunning(): boolean {
    return this.child !== undefined
  }

  async run(item: Message | SavedFile): Promise<Refusal | undefined> {
    try {
      if ('data' in item) return await this.execute(item, item.data)
      const file = await open(item.path)
      return await this.execute(item, file.fd).finally(() => file.close())
    } catch (error) {
      return {reason: 'handler-failed', exitCode: null, stderrTail: `muster: ${(error as Error).message}`}
    }
  }

  /** Ends the handler that is running, with all that it has started. */
  kill(): void {
    signalGroup(this.child, 'SIGKILL')
  }

  private async execute(item: Message | SavedFile, input: Buffer | number): Promise<Refusal | undefined> {
    const {command, timeoutMs, stdout, stderr} = this.settings
    // Node would hand it a socket, which cannot be opened as /dev/stdin; `cat` makes that a pipe.
    const args = typeof input === 'number' ? ['-c', command] : ['-c', 'cat | /bin/sh -c "$0"', command]
    const stdin = typeof input === 'number' ? input : 'pipe'
    // In a process group of its own, so that a time-out reaches its children too.
    const child = spawn('/bin/sh', args, {env: environment(item), stdio: [stdin, 'pipe', 'pipe'], detached: true})
    await once(child, 'spawn')
    this.child = child
    // A handler need not read its input.
    child.stdin?.on('error', () => {}).end(input)

    let tail = Buffer.alloc(0)
    let draining = false
    let droppedBytes = 0
    child.stderr!.on('data', (chunk: Buffer) => {
      tail = Buffer.concat([tail, chunk]).subarray(-TAIL_BYTES)
      if (stderr.writableLength < LIMITS.outputQueueBytes) stderr.write(chunk)
      else droppedBytes += chunk.length
    })
    let forwarded: Promise<unknown> | undefined
    child.stdout!.on('data', (chunk: Buffer) => {
      if (!draining) child.stdout!.pause()
      forwarded = new Promise((resolve) => stdout.write(chunk, resolve)).then(() => child.stdout!.resume())
    })

    const closed = once(child, 'close')
    const {exitCode, timedOut} = await exitWithin(child, timeoutMs)
    this.child = undefined
    draining = true
    await within(LAST_OUTPUT_MS, closed)
    draining = false
    for (const output of [child.stdout, child.stderr]) (output as Socket).unref()
    await forwarded
    if (droppedBytes > 0)
      stderr.write(`\nwarning: ${droppedBytes} bytes of the handler's stderr were dropped unread.\n`)

    if (exitCode === 0) return undefined
    const note = timedOut ? `\nmuster: killed after ${timeoutMs / 1000} s (--exec-timeout)` : ''
    return {reason: 'handler-failed', exitCode, stderrTail: tail.length > 0 ? tail + note : note.trimStart()}
  }
}

function environment(item: Message | SavedFile): NodeJS.ProcessEnv {
  return {
    ...process.env,
    MUSTER_TOPIC: item.topic,
    MUSTER_SEQUENCE: String(item.sequence),
    MUSTER_PUBLISHER: item.publisher,
    MUSTER_REDELIVERED: String(item.redelivered),
    MUSTER_FILE: 'path' in item ? item.path : undefined,
    MUSTER_SHA256: 'path' in item ? item.sha256 : undefined,
  }
}

async function exitWithin(child: ChildProcess, timeoutMs: number): Promise<{exitCode: number; timedOut: boolean}> {
  const exited = once(child, 'exit') as Promise<[number | null, NodeJS.Signals]>
  if (await within(timeoutMs, exited)) {
    const [code, signal] = await exited
    return {exitCode: code ?? SIGNALLED + constants.signals[signal], timedOut: false}
  }
  const closed = once(child, 'close')
  signalGroup(child, 'SIGTERM')
  await within(KILL_AFTER_TERM_MS, closed)
  signalGroup(child, 'SIGKILL')
  return {exitCode: TIMED_OUT, timedOut: true}
}

/** Says whether it happened in time. */
function within(limitMs: number, event: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, limitMs, false)
    void event.then(() => resolve(true), reject).then(() => clearTimeout(timer))
  })
}

function signalGroup(child: ChildProcess | undefined, signal: NodeJS.Signals): void {
  try {
    if (child?.pid) process.kill(-child.pid, signal)
  } catch {
    // The whole group has ended already.
  }
}
