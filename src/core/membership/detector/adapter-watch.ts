import type {Tickable} from '../../io.js'
import {PING, PONG} from '../../wire/messages/ring.js'
import {type Context, sample} from '../context.js'
import {pathsBetween} from '../transport/paths.js'
import type {LocalMeta} from '../view/local-meta.js'
import type {ViewStore} from '../view/view-store.js'
import {ROUNDS} from './suspicion.js'

const TARGETS = 3
const ROUNDS_HEARD_ELSEWHERE = ROUNDS / 2

interface Trial {
  readonly nonce: number
  rounds: number
  roundsHeardElsewhere: number
  heardThisRound: boolean
}

/**
 * A quiet ring may be the neighbour's fault or this member's own, so each member judges only its own adapters:
 * one is down when others answer on another adapter and nobody does on that one.
 */
export class AdapterWatch implements Tickable {
  private readonly trials = new Map<number, Trial>()
  private roundAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly report: LocalMeta,
  ) {
    context.transport.on(PONG, (now, {nonce}, from) => {
      for (const [adapter, trial] of this.trials) {
        if (trial.nonce !== nonce) continue
        trial.heardThisRound = true
        if (from.adapter !== adapter) continue
        this.trials.delete(adapter)
        this.mark(now, adapter, false)
      }
    })
  }

  doubt(now: number, adapter: number): void {
    if (this.store.self.adapters.length < 2 || this.trials.has(adapter)) return
    this.trials.set(adapter, {nonce: this.context.nonce(), rounds: 0, roundsHeardElsewhere: 0, heardThisRound: false})
    this.roundAtMs = now
  }

  tick(now: number): void {
    const {checkMs, heartbeatMs} = this.context.timing
    for (const [adapter, trial] of this.trials) this.advance(now, adapter, trial)
    const undecided = [...this.trials.keys()].some((adapter) => !this.isDown(adapter))
    this.roundAtMs = this.trials.size === 0 ? Infinity : now + (undecided ? checkMs / ROUNDS : heartbeatMs)
  }

  nextDeadline(): number {
    return this.roundAtMs
  }

  private isDown(adapter: number): boolean {
    return this.report.bulletin.downAdapters.includes(adapter)
  }

  private advance(now: number, adapter: number, trial: Trial): void {
    const {context, store} = this
    const {self, view} = store
    trial.roundsHeardElsewhere += Number(trial.heardThisRound)
    trial.heardThisRound = false
    if (trial.roundsHeardElsewhere >= ROUNDS_HEARD_ELSEWHERE) this.mark(now, adapter, true)
    trial.rounds++
    if (trial.rounds > 2 * ROUNDS + 1 && !this.isDown(adapter)) {
      this.trials.delete(adapter)
      return
    }
    const others = view.alive.filter(
      (entry) => entry !== self && pathsBetween(self.adapters, entry.adapters).some((path) => path.adapter === adapter),
    )
    for (const target of sample(context, others, TARGETS)) {
      context.transport.send(now, target, PING, {to: target.instance, nonce: trial.nonce})
    }
  }

  private mark(now: number, adapter: number, down: boolean): void {
    if (down === this.isDown(adapter)) return
    const others = this.report.bulletin.downAdapters.filter((other) => other !== adapter)
    this.report.amend(now, {downAdapters: down ? [...others, adapter] : others})
  }
}
