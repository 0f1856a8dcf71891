import type {Tickable} from '../../io.js'
import type {BodyOf} from '../../wire/message.js'
import {HEARTBEAT, NOT_YOUR_NEIGHBOR} from '../../wire/messages/ring.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import {silenceMs} from '../timing.js'
import {openPaths, type Path} from '../transport/paths.js'
import type {Source} from '../transport/transport.js'
import {isPresent} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'
import type {FailureDetector} from './failure-detector.js'

const SILENCES_BEFORE_WARNING = 4
/** By then a failed member has nearly always found out for itself. */
const CHECKS_BEFORE_REFERRAL = 5

interface Neighbor {
  readonly entry: MemberEntry
  readonly path: Path
}

interface Watch {
  readonly upstream: MemberEntry
  silentAtMs: number
  /** Since its last heartbeat. */
  silences: number
}

export interface HeartbeatSink {
  /** The ring on this adapter has gone quiet. */
  silent(now: number, adapter: number): void
  /** A heartbeat came for an earlier holder of this address. */
  mistaken(now: number, from: Source): void
}

/** One ring for each adapter: beats to the downstream neighbour and watches the upstream one. */
export class Heartbeats implements Tickable {
  private downstream: readonly Neighbor[] = []
  private watches: (Watch | undefined)[] = []
  private beatAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
    private readonly detector: FailureDetector,
    private readonly sink: HeartbeatSink,
  ) {
    context.transport.on(HEARTBEAT, (now, heartbeat, from) => this.onHeartbeat(now, heartbeat, from))
    context.transport.on(NOT_YOUR_NEIGHBOR, (now, denial, from) => this.onDenial(now, denial, from))
    store.onStep((now) => this.findNeighbors(now))
  }

  get downstreamNeighbors(): MemberEntry[] {
    return this.downstream.map(({entry}) => entry)
  }

  isUpstream({instance}: MemberEntry): boolean {
    return this.watches.some((watch) => watch?.upstream.instance === instance)
  }

  startOver(now: number): void {
    for (const watch of this.watches) if (watch) this.trust(now, watch)
  }

  tick(now: number): void {
    if (now >= this.beatAtMs) this.beat(now)
    this.watches.forEach((watch, adapter) => watch && now >= watch.silentAtMs && this.onSilence(now, watch, adapter))
  }

  nextDeadline(): number {
    let earliest = this.beatAtMs
    for (const watch of this.watches) if (watch && watch.silentAtMs < earliest) earliest = watch.silentAtMs
    return earliest
  }

  private beat(now: number): void {
    const {counts, environment, timing} = this.context
    this.beatAtMs = now + timing.heartbeatMs
    for (const {entry, path} of this.downstream) {
      counts.heartbeatsSent++
      const heartbeat = {to: entry.instance, stamp: this.store.view.stamp}
      environment.network.send(path.address, HEARTBEAT, heartbeat, path.adapter)
    }
  }

  private findNeighbors(now: number): void {
    const {self, view} = this.store
    const {alive} = view
    const place = alive.indexOf(self)
    const nearest = (adapter: number, direction: number): Neighbor | undefined => {
      for (let steps = 1; steps < alive.length && place >= 0; steps++) {
        const entry = alive.at((place + direction * steps) % alive.length)!
        const path = openPaths(self, entry).find((open) => open.adapter === adapter)
        if (path) return {entry, path}
      }
      return undefined
    }
    this.downstream = self.adapters.flatMap((_, adapter) => nearest(adapter, 1) ?? [])
    this.watches = self.adapters.map((_, adapter) => {
      const upstream = nearest(adapter, -1)?.entry
      const watch = this.watches[adapter]
      if (watch?.upstream.instance === upstream?.instance) return watch
      return upstream && {upstream, silentAtMs: now + silenceMs(this.context.timing), silences: 0}
    })
    // Beating at once passes the news along the ring, to any member that the leader's own message missed.
    this.beatAtMs = now
  }

  private trust(now: number, watch: Watch): void {
    watch.silentAtMs = now + silenceMs(this.context.timing)
    watch.silences = 0
  }

  private onHeartbeat(now: number, {to, stamp}: BodyOf<typeof HEARTBEAT>, from: Source): void {
    if (to !== this.context.instance) {
      const denial = {to: from.instance, meantFor: to, name: this.store.self.name}
      this.context.transport.send(now, from, NOT_YOUR_NEIGHBOR, denial)
      return this.sink.mistaken(now, from)
    }
    const watch = this.watches[from.adapter]
    if (watch?.upstream.instance === from.instance) this.trust(now, watch)
    if (this.detector.of(from.instance)) this.detector.noteAlive(now, from.instance, from.adapter)
    this.store.observe(now, from, stamp)
    // Its old view may offer it no other way to the leader, and relays keep telling it that all is well.
    if (this.store.view.covers(stamp) && this.isLongGone(now, from)) this.store.refer(now, from)
  }

  private isLongGone(now: number, {instance}: Source): boolean {
    const listed = this.store.view.find(instance)
    if (!listed) return true
    const forMs = this.store.ringTime(now) - listed.changedAtMs
    return listed.state === 'failed' && forMs > CHECKS_BEFORE_REFERRAL * this.context.timing.checkMs
  }

  /** The three facts: it says that it is not in my ring, my view lists its address, and the instance differs. */
  private onDenial(now: number, {to, meantFor, name}: BodyOf<typeof NOT_YOUR_NEIGHBOR>, from: Source): void {
    const listed = this.store.view.find(meantFor)
    if (to !== this.context.instance || !isPresent(listed) || from.instance === meantFor) {
      this.context.counts.ringMessagesIgnored++
      return
    }
    if (name !== listed.name) {
      this.detector.suspect(now, listed)
      return
    }
    const {instance, address} = from
    this.detector.sight(now, listed, {
      instance,
      address,
      detectedBy: 'not-your-neighbor',
      witness: this.store.self.name,
    })
  }

  private onSilence(now: number, watch: Watch, adapter: number): void {
    const periodMs = silenceMs(this.context.timing)
    const {upstream} = watch
    const answer = this.detector.lastAnswer(now, upstream.instance)
    const aliveByDetour = answer !== undefined && answer.atMs >= now - periodMs && answer.adapter !== adapter
    watch.silences = aliveByDetour ? watch.silences + 1 : Math.min(watch.silences, 1)
    if (watch.silences === SILENCES_BEFORE_WARNING) this.warnOfBlock(upstream, adapter)
    watch.silentAtMs = now + periodMs
    this.detector.suspect(now, upstream)
    this.sink.silent(now, adapter)
  }

  private warnOfBlock(upstream: MemberEntry, adapter: number): void {
    const {name, adapters} = this.store.self
    const {name: device, address} = adapters[adapter]!
    this.context.warn({
      code: 'DIRECTION_BLOCKED',
      message: `UDP from ${upstream.name} to ${name} (${address} on ${device}) is blocked; ${upstream.name} is alive by another path.`,
      suggestions: [`Let UDP through to ${address}. \`muster doctor\` tests each direction.`],
    })
  }
}
