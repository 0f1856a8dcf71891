import {type FSWatcher, watch} from 'node:fs'
import {basename, dirname} from 'node:path'

import type {CheckResult, ServiceRun, ServiceSpec} from '../../core/hosts/api.js'
import {formatExactly} from '../../core/util/words.js'
import type {InstanceSource} from './instances.js'
import type {ResolvedService} from './service-options.js'

export interface ServiceHost {
  act(action: (now: number) => void): void
  /** The service may have restarted. */
  hint(name: string): void
}

/** Runs one service's checks for core, each within its timeout, and watches for its restarts between them. */
export class WatchedService {
  readonly spec: ServiceSpec
  private readonly running = new Set<AbortController>()
  private watcher: FSWatcher | undefined
  /** One at a time, or an older answer could follow a newer one and count as a restart. */
  private identifying: Promise<unknown> = Promise.resolve()
  private isHintWaiting = false
  private lastInstance: string | undefined
  private isClosed = false

  constructor(
    readonly service: ResolvedService,
    private readonly host: ServiceHost,
  ) {
    const {name, intervalMs, failures, check, source} = service
    const reportTo =
      <Result>(look: () => Promise<Result>) =>
      (done: (now: number, result: Result) => void): void =>
        void look().then((result) => host.act((now) => done(now, result)))
    const failed = (output: string): CheckResult => ({status: 'critical', output})
    const probe = {
      check: check && reportTo(() => this.inTime(check, failed)),
      identify: source && reportTo(() => this.identify(source)),
    }
    this.spec = {name, intervalMs, failures, probe}
  }

  /** Kills a check that is running. */
  close(): void {
    this.isClosed = true
    this.watcher?.close()
    for (const controller of this.running) controller.abort()
  }

  private identify(source: InstanceSource): Promise<ServiceRun> {
    const turn = this.identifying
    const look = async (signal: AbortSignal): Promise<ServiceRun> => {
      await turn
      this.isHintWaiting = false
      // The folder may have been made anew with the service, as systemd's RuntimeDirectory is.
      if (this.lastInstance === undefined) this.watchAfresh(source.changesWith)
      return source.identify(signal)
    }
    const looking = this.inTime(look, (down) => ({down})).then((run) => {
      const instance = 'instance' in run ? run.instance : undefined
      if (instance !== this.lastInstance) this.watchAfresh(source.changesWith)
      this.lastInstance = instance
      return run
    })
    this.identifying = looking
    return looking
  }

  private watchAfresh(path: string): void {
    const old = this.watcher
    try {
      if (!this.isClosed) this.watcher = watch(dirname(path), (_change, file) => file === basename(path) && this.hint())
      this.watcher?.on('error', () => {}).unref()
    } catch {
      // With no folder there is nothing to watch yet, and the next check tries again.
      this.watcher = undefined
    }
    old?.close()
  }

  private hint(): void {
    if (this.isHintWaiting) return
    this.isHintWaiting = true
    this.host.hint(this.service.name)
  }

  /** The result comes in time even if the work cannot be aborted, as on a disk that hangs. */
  private inTime<Result>(
    work: (signal: AbortSignal) => Promise<Result>,
    failed: (why: string) => Result,
  ): Promise<Result> {
    const {timeoutMs} = this.service
    const controller = new AbortController()
    this.running.add(controller)
    return new Promise<Result>((resolve) => {
      const timer = setTimeout(() => {
        resolve(failed(`timed out after ${formatExactly(timeoutMs)}`))
        controller.abort()
      }, timeoutMs).unref()
      void work(controller.signal)
        .then(resolve, (error: Error) => resolve(failed(error.message)))
        .finally(() => clearTimeout(timer))
    }).finally(() => this.running.delete(controller))
  }
}
