import {type ChildProcess, spawn} from 'node:child_process'
import {once} from 'node:events'
import {constants} from 'node:os'

import {MusterError} from '../../core/errors.js'
import type {RunningMember} from '../member.js'

const STOP_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGQUIT']
const OTHER_SIGNALS: readonly NodeJS.Signals[] = ['SIGHUP', 'SIGUSR1', 'SIGUSR2']
const KILL_AFTER_MS = 10_000
const SIGNAL_STATUS_BASE = 128

/** A program whose life is a member's: the cluster sees it leave, crash and restart. */
export class Service {
  private readonly stopping = new AbortController()
  private child: ChildProcess | undefined
  private wasAskedToStop = false

  /** Takes over this process's signals. */
  constructor(private readonly argv: readonly string[]) {
    for (const signal of [...STOP_SIGNALS, ...OTHER_SIGNALS]) process.on(signal, () => this.pass(signal))
  }

  /** Aborts when a signal asks to stop before the program has started. */
  get signal(): AbortSignal {
    return this.stopping.signal
  }

  /** Resolves with the program's exit status, as a shell gives it. */
  async run(member: RunningMember): Promise<number> {
    const ended = member.closed.then(
      () => 'ended' as const,
      () => 'ended' as const,
    )
    // A twin must never get as far as running the program.
    if ((await Promise.race([ended, settled(member)])) === 'ended' || this.signal.aborted) return 0

    const child = await this.start().catch(async (error: unknown) => {
      await member.leave()
      throw error
    })
    const exited = once(child, 'exit') as Promise<[number | null, NodeJS.Signals | null]>
    if ((await Promise.race([ended, exited])) === 'ended') {
      child.kill('SIGTERM')
      setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS).unref()
    }
    const [code, signal] = await exited
    await (code === 0 || this.wasAskedToStop ? member.leave() : member.vanish())
    return code ?? SIGNAL_STATUS_BASE + constants.signals[signal!]
  }

  private async start(): Promise<ChildProcess> {
    const [file, ...args] = this.argv
    try {
      this.child = spawn(file!, args, {stdio: 'inherit'})
      await once(this.child, 'spawn')
      return this.child
    } catch (error) {
      throw new MusterError('CANNOT_RUN', `Cannot run "${file}": ${(error as NodeJS.ErrnoException).code}.`, [
        'Check its path and that it is executable. For shell syntax, write: agent -- sh -c "…"',
      ])
    }
  }

  private pass(signal: NodeJS.Signals): void {
    const stops = STOP_SIGNALS.includes(signal)
    this.wasAskedToStop ||= stops
    if (this.child) this.child.kill(signal)
    else if (stops) this.stopping.abort()
  }
}

function settled({run: {membership}}: RunningMember): Promise<void> {
  return new Promise((resolve) => {
    const look = (): void => void (membership.isSettled() && resolve())
    membership.onChange(look)
    look()
  })
}
