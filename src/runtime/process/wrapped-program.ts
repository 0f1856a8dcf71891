import {type ChildProcess, spawn, type StdioOptions} from 'node:child_process'
import {once} from 'node:events'
import {closeSync, writeFileSync} from 'node:fs'
import {setTimeout as sleep} from 'node:timers/promises'

import {MusterError} from '../../core/errors.js'
import type {RunningMember} from '../member.js'
import {inheritedDescriptors} from './descriptors.js'
import {statusOf} from './proc.js'
import {shellStatus} from './shell.js'
import {Witness} from './witness.js'

type Signal = NodeJS.Signals

const STOP_SIGNALS: readonly Signal[] = ['SIGINT', 'SIGTERM', 'SIGQUIT']
const OTHER_SIGNALS: readonly Signal[] = [
  'SIGHUP',
  'SIGUSR1',
  'SIGUSR2',
  'SIGWINCH',
  'SIGALRM',
  'SIGABRT',
  'SIGCONT',
  'SIGVTALRM',
  'SIGURG',
]
/** On a terminal these must stop the agent too, or the shell would never get its prompt back. */
const JOB_CONTROL_SIGNALS: readonly Signal[] = ['SIGTSTP', 'SIGTTIN', 'SIGTTOU']
/** As long as systemd gives a service to stop. One that lives on has not taken the signal for a request to stop. */
const STOPPING_MS = 90_000
const KILL_AFTER_MS = 10_000
/** systemd signals the processes of a unit one after another. */
const SIGNAL_SPREAD_MS = 10
/** systemd sets these to the id of the process that its sockets and its watchdog are meant for. */
const PID_VARIABLES = ['LISTEN_PID', 'WATCHDOG_PID']

export interface Ending {
  readonly code: number | null
  readonly signal: Signal | null
}

/** A program whose life is a member's: the cluster sees it leave, crash and restart. */
export class WrappedProgram {
  private readonly stopping = new AbortController()
  private readonly signals = [...STOP_SIGNALS, ...OTHER_SIGNALS]
  private readonly signalledAtMs = new Map<Signal, number>()
  private passing: Promise<void> = Promise.resolve()
  private child: ChildProcess | undefined
  private witness: Witness | undefined

  /** Takes over this process's signals. */
  constructor(private readonly argv: readonly string[]) {
    if (statusOf('self')?.hasTerminal === false) this.signals.push(...JOB_CONTROL_SIGNALS)
    for (const signal of this.signals) process.on(signal, () => this.receive(signal))
  }

  /** Aborts when a signal asks to stop before the program has started. */
  get signal(): AbortSignal {
    return this.stopping.signal
  }

  /** Resolves with how the program ended, or with nothing if it never started. */
  async run(member: RunningMember): Promise<Ending | undefined> {
    const ended = member.closed.then(
      () => 'ended' as const,
      () => 'ended' as const,
    )
    // A twin must never get as far as running the program.
    if ((await Promise.race([ended, settled(member)])) === 'ended') return undefined
    const witness = (this.witness = new Witness(this.signals))
    try {
      await witness.catchUp()
      if (this.signal.aborted) return undefined
      const child = await this.start(member.run.host.setup.keyFile)
      const exited = once(child, 'exit') as Promise<[number | null, Signal | null]>
      if ((await Promise.race([ended, exited])) === 'ended') {
        child.kill('SIGTERM')
        setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS).unref()
      }
      const [code, signal] = await exited
      witness.dismiss()
      await (this.wasMeant({code, signal}) ? member.leave() : member.vanish())
      return {code, signal}
    } catch (error) {
      await member.vanish()
      throw error
    } finally {
      witness.dismiss()
    }
  }

  private async start(keyFile: string): Promise<ChildProcess> {
    const descriptors = inheritedDescriptors()
    const stdio: StdioOptions = Array.from({length: Math.max(2, ...descriptors) + 1}, (_, fd) =>
      fd <= 2 || descriptors.includes(fd) ? fd : 'ignore',
    )
    const [file, ...args] = withOwnPid(this.argv)
    try {
      const child = spawn(file!, args, {stdio})
      await once(child, 'spawn')
      this.child = child
    } catch (error) {
      throw new MusterError('CANNOT_RUN', `Cannot run "${this.argv[0]}": ${(error as NodeJS.ErrnoException).code}.`, [
        'Check its path and that it is executable. For shell syntax, write: agent -- sh -c "…"',
      ])
    }
    this.witness!.guard(this.child.pid!)
    // Whoever is at the other end must see it when the program closes one.
    for (const fd of descriptors) if (!keyFile.endsWith(`/fd/${fd}`)) closeSync(fd)
    return this.child
  }

  private receive(signal: Signal): void {
    const {child, witness} = this
    this.signalledAtMs.set(signal, performance.now())
    if (!child) return void (STOP_SIGNALS.includes(signal) && this.stopping.abort())
    const spread = sleep(SIGNAL_SPREAD_MS)
    this.passing = this.passing.then(async () => {
      await spread
      // A signal to the whole group, such as Ctrl-C, has reached the program already, unless it has left the group.
      const hasIt = (await witness!.saw(signal)) && statusOf(child.pid!)?.group === statusOf('self')?.group
      if (!hasIt) child.kill(signal)
    })
  }

  private wasMeant(ending: Ending): boolean {
    const wasSent = (signal: Signal): boolean =>
      performance.now() - (this.signalledAtMs.get(signal) ?? -Infinity) < STOPPING_MS
    const status = shellStatus(ending.code, ending.signal)
    if (status === 0 || STOP_SIGNALS.some((signal) => wasSent(signal) && status === shellStatus(null, signal)))
      return true
    // Many programs answer SIGQUIT with a dump of their threads, and go on.
    return ending.signal === null && (wasSent('SIGTERM') || wasSent('SIGINT'))
  }
}

/** Has this process end as the program did: a supervisor tells a death by SIGTERM from an exit with 143. */
export function endLike({code, signal}: Ending): void {
  // This stands if the signal cannot kill, as in the first process of a container.
  process.exitCode = shellStatus(code, signal)
  if (!signal) return
  process.once('exit', () => {
    avoidCoreDump()
    // Taking the last listener away restores the default action, also of a signal that Node ignores.
    if (signal !== 'SIGKILL') process.on(signal, () => {}).removeAllListeners(signal)
    process.kill(process.pid, signal)
  })
}

/** The agent's own would overwrite the program's, and hold the cluster key. Node cannot lower its limit for them. */
function avoidCoreDump(): void {
  try {
    writeFileSync('/proc/self/coredump_filter', '0')
    process.chdir('/proc')
  } catch {
    // Not Linux.
  }
}

/** Only a shell that then becomes the program knows the program's id in time. */
function withOwnPid(argv: readonly string[]): readonly string[] {
  const names = PID_VARIABLES.filter((name) => process.env[name] === String(process.pid))
  if (names.length === 0) return argv
  return ['/bin/sh', '-c', `${names.map((name) => `${name}=$$`).join(' ')}; exec "$0" "$@"`, ...argv]
}

function settled({run: {membership}}: RunningMember): Promise<void> {
  return new Promise((resolve) => {
    const look = (): void => void (membership.isSettled() && resolve())
    membership.onChange(look)
    look()
  })
}
