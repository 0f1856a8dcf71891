import type {Counts} from '../../counters.js'
import type {Environment, Stream, StreamListener, Tickable} from '../../io.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Address} from '../../wire/address.js'
import {type BodyOf, is} from '../../wire/message.js'
import {CARRIED} from '../../wire/messages/ring.js'
import {RING_COUNTERS} from '../counters.js'
import type {LocalHealth} from '../local-health.js'
import {Budget} from './budget.js'

const STREAM_LIFE_MS = 15_000
const MAX_STREAMS = 1024
const FIRST_REDIAL_MS = 500
const LONGEST_REDIAL_MS = 8000

/**
 * Why a stream is wanted: to `probe` a silent member, to `retry` what UDP did not deliver, or for a message too `large`
 * for UDP. A TLS handshake costs as much as dozens of datagrams, so each purpose has a budget that the others cannot use up.
 */
export type Purpose = 'probe' | 'retry' | 'large'

interface Connection {
  readonly stream: Stream
  readonly dialedAtMs: number
  isOpen: boolean
}

interface Backoff {
  readonly waitMs: number
  readonly untilMs: number
}

export interface ConnectionSink {
  frame(now: number, frame: BodyOf<typeof CARRIED>, stream: Stream): void
  /** The process at that address speaks for another cluster, or under another key. */
  rejected(now: number, address: Address): void
}

/** The ring's short-lived streams: one handshake at a time to an address, within a budget, and ever more rarely if they fail. */
export class Connections implements Tickable {
  private readonly counts: Counts<typeof RING_COUNTERS>
  private readonly budgets: Record<Purpose, Budget>
  private readonly dialed = new Map<Address, Connection>()
  private readonly backoffs = new RecentMap<Address, Backoff | null>(4 * LONGEST_REDIAL_MS, MAX_STREAMS)
  /** In order of expiry. */
  private readonly closeAtMs = new Map<Stream, number>()

  constructor(
    private readonly environment: Pick<Environment, 'network' | 'counters' | 'random'>,
    health: LocalHealth,
    private readonly sink: ConnectionSink,
  ) {
    this.counts = environment.counters.of(RING_COUNTERS)
    this.budgets = {
      probe: new Budget(health, {burst: 8, perSecond: 16}),
      retry: new Budget(health, {burst: 4, perSecond: 4}),
      large: new Budget(health, {burst: 32, perSecond: 64}),
    }
  }

  has(stream: Stream): boolean {
    return this.closeAtMs.has(stream)
  }

  accept(now: number, stream: Stream): StreamListener {
    this.closeAtMs.set(stream, now + STREAM_LIFE_MS)
    return {
      message: (at, message) => is(message, CARRIED) && this.sink.frame(at, message.body, stream),
      closed: () => this.closeAtMs.delete(stream),
    }
  }

  /** Undefined if there is none, and none may be dialed now. */
  streamTo(now: number, address: Address, purpose: Purpose): Stream | undefined {
    const known = this.dialed.get(address)
    if (known && now < known.dialedAtMs + STREAM_LIFE_MS / 2) return known.stream
    // A probe follows a bare connect that has just succeeded, and a large message answers somebody who has just asked.
    const isBackingOff = purpose === 'retry' && now < (this.backoffs.get(now, address)?.untilMs ?? -Infinity)
    if (isBackingOff || this.closeAtMs.size >= MAX_STREAMS) return undefined
    if (this.budgets[purpose].spend(now)) return this.dial(now, address)
    this.counts.ringDialsDeferred++
    return undefined
  }

  tick(now: number): void {
    for (const [stream, atMs] of this.closeAtMs) {
      if (atMs > now) break
      stream.close()
      this.closeAtMs.delete(stream)
    }
    for (const [address, {stream}] of this.dialed) if (!this.has(stream)) this.dialed.delete(address)
  }

  nextDeadline(): number {
    return this.closeAtMs.size === 0 ? Infinity : this.closeAtMs.values().next().value!
  }

  private dial(now: number, address: Address): Stream {
    this.counts.ringStreams++
    const stream = this.environment.network.connect(address, {
      opened: (at) => {
        connection.isOpen = true
        this.backoffs.set(at, address, null)
      },
      message: (at, message) => is(message, CARRIED) && this.sink.frame(at, message.body, stream),
      closed: (at, reason) => {
        this.closeAtMs.delete(stream)
        if (this.dialed.get(address) === connection) this.dialed.delete(address)
        if (!connection.isOpen) this.backOff(at, address)
        if (reason === 'rejected') this.sink.rejected(at, address)
      },
    })
    const connection: Connection = {stream, dialedAtMs: now, isOpen: false}
    this.dialed.set(address, connection)
    this.closeAtMs.set(stream, now + STREAM_LIFE_MS)
    return stream
  }

  private backOff(now: number, address: Address): void {
    const earlier = this.backoffs.get(now, address)
    const waitMs = earlier ? Math.min(2 * earlier.waitMs, LONGEST_REDIAL_MS) : FIRST_REDIAL_MS
    this.backoffs.set(now, address, {waitMs, untilMs: now + waitMs * (0.5 + this.environment.random() / 2)})
  }
}
