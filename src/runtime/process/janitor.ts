import {spawn} from 'node:child_process'
import {once} from 'node:events'
import type {Socket} from 'node:net'

/** A small process that removes temporary files as soon as this one is gone, even by kill -9. */
export class Janitor {
  private lifeline: Socket | undefined

  /** Every path that starts with `prefix` is temporary. */
  constructor(private readonly prefix: string) {}

  /** Starts it unless it runs. Where it cannot, as without a shell, the files are left to the next run's sweep. */
  async start(): Promise<void> {
    if (this.lifeline) return
    try {
      const child = spawn('/bin/sh', ['-c', `trap '' HUP INT TERM; read -r _ || rm -rf -- "$0"*`, this.prefix], {
        stdio: ['pipe', 'ignore', 'ignore'],
        cwd: '/',
        detached: true,
      })
      child.on('exit', () => (this.lifeline = undefined)).unref()
      this.lifeline = (child.stdin as Socket | undefined)?.on('error', () => {}).unref()
      await once(child, 'spawn')
    } catch {
      this.lifeline = undefined
    }
  }

  /** Ends it, and it removes nothing. */
  dismiss(): void {
    this.lifeline?.end('\n')
  }
}
