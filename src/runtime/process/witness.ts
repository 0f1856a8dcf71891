import {type ChildProcessByStdio, spawn} from 'node:child_process'
import {createInterface} from 'node:readline'
import type {Readable, Writable} from 'node:stream'

/** An older report is of a signal that reached the witness alone. */
const FRESH_MS = 1000

/**
 * It prints the name of each signal that it gets, and an empty line for each line that it reads. A signal interrupts
 * `read` just as the end of the input does; only after the latter does it kill the process whose id it was told.
 */
const SCRIPT = `for name; do trap "echo SIG$name; signalled=1" "$name"; done
while :; do
  signalled= text=
  if read -r text; then echo; elif [ -z "$signalled" ]; then break; fi
  pid=$pid$text
done
[ -z "$pid" ] || kill -KILL "$pid"`

/**
 * A small process beside a wrapped program, in the same process group. It shows which signals went to the whole group,
 * as Ctrl-C does, and it kills the program if the agent is killed. Without a shell there is none, and it does neither.
 */
export class Witness {
  private readonly child: ChildProcessByStdio<Writable, Readable, null>
  private readonly seenAtMs = new Map<string, number>()
  private readonly awaited: (() => void)[] = []
  private isGone = false

  constructor(signals: readonly NodeJS.Signals[]) {
    const names = signals.map((signal) => signal.replace(/^SIG/, ''))
    this.child = spawn('/bin/sh', ['-c', SCRIPT, 'witness', ...names], {stdio: ['pipe', 'pipe', 'ignore'], cwd: '/'})
    const end = (): void => {
      this.isGone = true
      for (const resolve of this.awaited.splice(0)) resolve()
    }
    this.child.on('error', end).on('close', end)
    if (this.child.pid === undefined) return
    this.child.stdin.on('error', () => {})
    createInterface({input: this.child.stdout}).on('line', (line) => {
      if (line === '') this.awaited.shift()?.()
      else this.seenAtMs.set(line, performance.now())
    })
  }

  /** Resolves once it has reported all that it has seen so far. */
  catchUp(text = ''): Promise<void> {
    if (this.isGone || this.child.pid === undefined) return Promise.resolve()
    this.child.stdin.write(`${text}\n`)
    return new Promise((resolve) => this.awaited.push(resolve))
  }

  guard(pid: number): void {
    void this.catchUp(String(pid))
  }

  /** Whether it has just had this signal too. */
  async saw(signal: NodeJS.Signals): Promise<boolean> {
    const askedAtMs = performance.now()
    await this.catchUp()
    const seenAtMs = this.seenAtMs.get(signal) ?? -Infinity
    this.seenAtMs.delete(signal)
    return seenAtMs > askedAtMs - FRESH_MS
  }

  dismiss(): void {
    if (this.child.pid !== undefined) this.child.kill('SIGKILL')
  }
}
