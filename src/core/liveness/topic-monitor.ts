import {MusterError} from '../errors.js'
import {LIMITS} from '../limits.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Cancel} from '../node/timers.js'
import type {TopicDirectory} from '../topics/api.js'
import {type PollResult, PROBE} from '../wire/messages/liveness.js'
import type {Summary} from '../wire/messages/topic-admin.js'
import type {Poller} from './poller.js'

const PATIENCE_MS = 2000
/** Lets a wave of joins or departures end before the poll that they prompt. */
const SETTLE_MS = 50
const PROBE_PIGGYBACK_MS = 50
const PERIODIC_PIGGYBACK_MS = 500

interface Watch {
  /** As last announced. */
  status: Summary['status']
  inDoubt?: boolean
  last: {readonly startMs: number; readonly result: PollResult} | undefined
  intervalMs: number
  dueAtMs: number
  cancel: Cancel | undefined
  polling: boolean
}

/** Polls each topic by itself and for `probe`, and reports when one goes idle or comes alive. */
export class TopicMonitor {
  private readonly watches = new Map<string, Watch>()

  constructor(
    private readonly endpoint: Endpoint,
    private readonly directory: TopicDirectory,
    private readonly poller: Poller,
  ) {
    directory.watch({
      joined: (now, {topic}) => this.watches.get(topic)?.status === 'live' || this.prompt(now, topic),
      gone: (now, {topic}) => this.prompt(now, topic),
      servingChanged: (now) => this.review(now),
    })
    endpoint.onEvent((now, {type, instance}) => {
      if (type !== 'stalled' && type !== 'recovered') return
      for (const topic of directory.registered(instance)?.subscriptions.keys() ?? []) this.prompt(now, topic)
    })
    endpoint.onRequest(PROBE, (startMs, question, reply) => {
      directory.checkServing()
      poller.poll(startMs, {...question, piggybackWithinMs: PROBE_PIGGYBACK_MS}, (now, result) => {
        reply(result)
        if (result instanceof MusterError) return
        // A hasty probe that hears nothing does not make a topic idle.
        const patient = result.registered === 0 || question.timeoutMs >= this.patienceFor(question.topic)
        if (patient || result.responders.length > 0) this.record(now, question.topic, startMs, result)
      })
    })
  }

  describe(now: number, topic: string): Pick<Summary, 'status' | 'lastPoll'> {
    const {status: announced = 'unknown', inDoubt, last} = this.watches.get(topic) ?? {}
    const status = this.directory.subscribers(topic).length === 0 ? 'idle' : inDoubt ? 'unknown' : announced
    if (!last) return {status, lastPoll: null}
    const {quorum, responders, elapsedMs} = last.result
    const lastPoll = {
      agoMs: Math.max(0, now - last.startMs - elapsedMs),
      quorum,
      responders: responders.length,
      elapsedMs,
    }
    return {status, lastPoll}
  }

  /** Takes up a change of settings, or of whether this broker serves. */
  review(now: number): void {
    if (!this.directory.isServing()) {
      for (const {cancel} of this.watches.values()) cancel?.()
      return this.watches.clear()
    }
    for (const topic of new Set([...this.directory.topics(), ...this.watches.keys()])) {
      const watch = this.watches.get(topic)
      const intervalMs = this.directory.settings().attributes(topic)['poll-interval']
      if (watch?.intervalMs === intervalMs) continue
      if (watch) Object.assign(watch, {intervalMs, dueAtMs: Infinity}).cancel?.()
      this.prompt(now, topic)
    }
  }

  /** Time for several attempts, by UDP and then by TCP. */
  private patienceFor(topic: string): number {
    const attributes = this.directory.settings().attributes(topic)
    const escalateAfterMs = attributes['escalate-after'] === Infinity ? 0 : attributes['escalate-after']
    return Math.max(PATIENCE_MS, escalateAfterMs + 4 * attributes['poll-window'] + PATIENCE_MS / 2)
  }

  private prompt(now: number, topic: string): void {
    if (!this.directory.isServing()) return
    const intervalMs = this.directory.settings().attributes(topic)['poll-interval']
    const fresh = {status: 'unknown', last: undefined, dueAtMs: Infinity, cancel: undefined, polling: false} as const
    const watch = this.watches.get(topic) ?? {...fresh, intervalMs}
    this.watches.set(topic, watch)
    this.schedule(topic, watch, now + Math.min(SETTLE_MS, intervalMs))
  }

  private schedule(topic: string, watch: Watch, atMs: number): void {
    if (atMs >= watch.dueAtMs) return
    watch.cancel?.()
    watch.dueAtMs = atMs
    watch.cancel = this.endpoint.timers.at(atMs, (now) => {
      watch.dueAtMs = Infinity
      // With polls off, only an empty topic is judged, which takes no packet. Any other is in doubt until a probe.
      if (watch.intervalMs === Infinity && this.directory.subscribers(topic).length > 0) {
        watch.inDoubt = true
        return
      }
      // Half of the polls that may run at once are left for probes.
      const crowded = watch.polling || this.poller.running >= LIMITS.concurrentPolls / 2
      if (crowded) this.schedule(topic, watch, now + SETTLE_MS * (1 + this.endpoint.environment.random()))
      else this.poll(now, topic, watch)
    })
  }

  private poll(startMs: number, topic: string, watch: Watch): void {
    watch.polling = true
    const timeoutMs = this.patienceFor(topic)
    const order = {
      topic,
      quorum: null,
      atLeast: 0,
      rollCall: false,
      timeoutMs,
      piggybackWithinMs: PERIODIC_PIGGYBACK_MS,
    }
    this.poller.poll(startMs, order, (now, result) => {
      watch.polling = false
      if (this.watches.get(topic) !== watch || result instanceof MusterError) return
      this.record(now, topic, startMs, result)
      if (watch.status === 'idle' && !this.directory.knows(topic)) {
        watch.cancel?.()
        return void this.watches.delete(topic)
      }
      // Jitter keeps the topics out of step.
      this.schedule(topic, watch, startMs + watch.intervalMs * (0.95 + 0.1 * this.endpoint.environment.random()))
    })
  }

  private record(now: number, topic: string, startMs: number, result: PollResult): void {
    const watch = this.watches.get(topic)
    if (!watch || startMs < (watch.last?.startMs ?? -Infinity)) return
    watch.last = {startMs, result}
    watch.inDoubt = false
    const status = result.responders.length > 0 ? 'live' : 'idle'
    if (status === watch.status) return
    watch.status = status
    this.directory.announce(now, `topic-${status}`, topic, this.endpoint)
  }
}
