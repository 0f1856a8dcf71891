import {type ChildProcess, spawn} from 'node:child_process'
import {closeSync, openSync, readFileSync} from 'node:fs'
import {createInterface} from 'node:readline'
import {setTimeout as sleep} from 'node:timers/promises'

const PATIENCE_MS = 120_000
const KERNEL_TICKS_PER_SECOND = 100

/** NODE_EXTRA_CA_CERTS, for one, adds the same time and memory to every Node process, which would flatter a ratio. */
const INHERITED = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(NODE|MUSTER)_/.test(name)))

export interface ProgramOptions {
  readonly env?: NodeJS.ProcessEnv
  /** A file to read stdin from. Without one, stdin is a pipe. */
  readonly stdin?: string
  /** A file to append stdout to, instead of `lines`. */
  readonly stdout?: string
}

export interface Line {
  readonly text: string
  /** When this process read it, by `performance.now()`. */
  readonly atMs: number
}

export interface Exit {
  readonly code: number | null
  readonly atMs: number
  readonly elapsedMs: number
}

export async function until(what: string, holds: () => unknown, timeoutMs = PATIENCE_MS): Promise<void> {
  const deadline = performance.now() + timeoutMs
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.`)
    await sleep(10)
  }
}

/** A running program, with what it has printed and what it costs. */
export class Program {
  readonly startedAtMs = performance.now()
  readonly lines: Line[] = []
  readonly exited: Promise<Exit>
  readonly child: ChildProcess
  stderr = ''

  constructor(
    private readonly argv: readonly string[],
    {env, stdin, stdout}: ProgramOptions,
  ) {
    const stdio = [stdin ? openSync(stdin, 'r') : 'pipe', stdout ? openSync(stdout, 'a') : 'pipe', 'pipe'] as const
    this.child = spawn(argv[0]!, argv.slice(1), {env: {...INHERITED, ...env}, stdio: [...stdio]})
    for (const file of stdio) if (file !== 'pipe') closeSync(file)
    if (this.child.stdout) {
      createInterface(this.child.stdout).on('line', (text) => this.lines.push({text, atMs: performance.now()}))
    }
    this.child.stderr!.on('data', (text) => (this.stderr = (this.stderr + text).slice(-65_536)))
    this.exited = new Promise((resolve) =>
      this.child.on('close', (code) => {
        const atMs = performance.now()
        resolve({code, atMs, elapsedMs: atMs - this.startedAtMs})
      }),
    )
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null
  }

  get stdout(): string {
    return this.lines.map(({text}) => text).join('\n')
  }

  /** The first line of stdout that matches, whether it has come already or is still to come. */
  async line(matches: RegExp | ((text: string) => boolean), timeoutMs?: number): Promise<Line> {
    const find = (): Line | undefined =>
      this.lines.find(({text}) => (matches instanceof RegExp ? matches.test(text) : matches(text)))
    await until(`${matches} from ${this.argv.join(' ')}`, () => find() || !this.running, timeoutMs)
    if (!find()) await this.exited
    return find() ?? this.fail(`ended without printing ${matches}`)
  }

  /** Waits for the end, and throws on any other exit status than `code`. */
  async finish(code = 0, timeoutMs = PATIENCE_MS): Promise<Exit> {
    const watchdog = setTimeout(() => this.kill(), timeoutMs)
    const exit = await this.exited
    clearTimeout(watchdog)
    return exit.code === code ? exit : this.fail(`exited with ${exit.code ?? this.child.signalCode}, not ${code}`)
  }

  kill(signal: NodeJS.Signals = 'SIGKILL'): void {
    this.child.kill(signal)
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.kill(signal)
    await this.exited
  }

  /** Resident memory, now or at its highest so far; 0 once the program has ended. */
  memoryMiB(when: 'now' | 'peak'): number {
    if (!this.running) return 0
    const status = readFileSync(`/proc/${this.child.pid}/status`, 'utf8')
    return Number(new RegExp(`${when === 'now' ? 'VmRSS' : 'VmHWM'}:\\s*(\\d+)`).exec(status)?.[1] ?? 0) / 1024
  }

  /** The highest resident memory over the rest of its life, read every 10 ms. */
  async peakMiBAtExit(): Promise<number> {
    let peak = 0
    for (; this.running; await sleep(10)) peak = Math.max(peak, this.memoryMiB('peak'))
    return peak
  }

  /** Processor time of all its threads so far. */
  cpuSeconds(): number {
    const fields = readFileSync(`/proc/${this.child.pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ')
    return (Number(fields[11]) + Number(fields[12])) / KERNEL_TICKS_PER_SECOND
  }

  private fail(what: string): never {
    throw new Error(`${this.argv.join(' ')} ${what}.\n${this.stdout.slice(-2000)}\n${this.stderr.slice(-2000)}`)
  }
}
