import {type ChildProcess, spawn} from 'node:child_process'
import {randomBytes} from 'node:crypto'
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {generateKey} from '../fs/key-file.js'
import {Janitor} from '../process/janitor.js'
import {Witness} from '../process/witness.js'
import type {ClusterOptions} from '../setup.js'

/** A service that is well until a file named after it appears. */
export function serviceSection(name: string): string {
  return `[service.${name}]\ncommand = "if cat ${name}.broken 2>/dev/null; then exit 2; fi"\ninterval = "500ms"\n`
}

const OUTPUT_KEPT = 64 * 1024

/** One muster process, with the end of what it has printed. */
export class Actor {
  stdout = ''
  stderr = ''
  /** Null if a signal ended it. */
  readonly exited: Promise<number | null>

  constructor(readonly child: ChildProcess) {
    for (const name of ['stdout', 'stderr'] as const) {
      child[name]!.setEncoding('utf8').on(
        'data',
        (text: string) => (this[name] = (this[name] + text).slice(-OUTPUT_KEPT)),
      )
    }
    child.on('error', ({message}) => (this.stderr += message))
    this.exited = new Promise((resolve) => child.on('close', resolve))
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL')
    await this.exited
  }
}

/** A cluster of its own on loopback, which neither reads nor leaves anything in the user's folders. */
export class Stage {
  readonly options: ClusterOptions
  private readonly folder = mkdtempSync(join(tmpdir(), 'muster-demo-'))
  private readonly actors = new Set<Actor>()
  private readonly env: NodeJS.ProcessEnv
  private isOver = false

  /** `program` is muster's own script. */
  constructor(private readonly program: string) {
    const cluster = `demo-${randomBytes(2).toString('hex')}`
    const keyFile = join(this.folder, 'key')
    const config = join(this.folder, 'config.toml')
    writeFileSync(keyFile, `${generateKey()}\n`, {mode: 0o600})
    writeFileSync(config, 'state-dir = "state"\n')
    this.options = {cluster, keyFile}
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('MUSTER_'))
    this.env = {
      ...Object.fromEntries(inherited),
      MUSTER_CLUSTER: cluster,
      MUSTER_KEY_FILE: keyFile,
      MUSTER_CONFIG: config,
    }
    void new Janitor(this.folder).start()
    process.on('exit', this.cleanUp)
  }

  /** Writes a file where the members run. */
  write(file: string, content: string): void {
    writeFileSync(join(this.folder, file), content)
  }

  remove(file: string): void {
    rmSync(join(this.folder, file), {force: true})
  }

  start(args: readonly string[]): Actor {
    const actor = new Actor(
      spawn(process.execPath, [this.program, ...args], {
        cwd: this.folder,
        env: this.env,
        stdio: ['ignore', 'pipe', 'pipe'],
      }),
    )
    this.actors.add(actor)
    // Nothing of a demo may outlive it, even if it is killed.
    const witness = new Witness([])
    if (actor.child.pid !== undefined) witness.guard(actor.child.pid)
    void actor.exited.then(() => {
      witness.dismiss()
      this.actors.delete(actor)
    })
    if (this.isOver) void actor.kill()
    return actor
  }

  async close(): Promise<void> {
    this.isOver = true
    await Promise.all([...this.actors].map((actor) => actor.kill()))
    process.off('exit', this.cleanUp)
    this.cleanUp()
  }

  /** Also when the process ends with no time to wait. */
  private readonly cleanUp = (): void => {
    for (const {child} of this.actors) child.kill('SIGKILL')
    rmSync(this.folder, {recursive: true, force: true})
  }
}
