import type {Tickable} from '../../io.js'
import {LIMITS} from '../../limits.js'
import type {Address} from '../../wire/address.js'
import {bodyBytesFor, MIN_MTU} from '../../wire/crypto/envelope.js'
import type {Instance} from '../../wire/fields.js'
import type {FeedItem, TopicUpdate} from '../../wire/messages/topics.js'

export const NEWS_ACK_JITTER_MS = 100
const BATCH_MS = 10
const FIRST_RETRY_MS = 3 * NEWS_ACK_JITTER_MS
const LAST_RETRY_MS = 5000
const PACKETS_AT_ONCE = 16
// Upper bounds on what MessagePack needs besides the names.
const HEADER_BYTES = 64
const EVENT_BYTES = 104
const TERMS_BYTES = 240

export interface FeedSink {
  /** Where multicast reaches the readers that have joined it. */
  group(): Address | undefined
  send(to: Address, news: TopicUpdate, again: boolean): void
}

interface FeedReader {
  readonly address: Address
  readonly inGroup: boolean
  next: number
}

/** Tells one topic's members what happens in it: once and in order, sending again to whoever does not acknowledge. */
export class TopicFeed implements Tickable {
  private readonly items: FeedItem[] = []
  private readonly readers = new Map<Instance, FeedReader>()
  private sentUpTo: number
  /** What was sent a whole wait ago, and so should have been acknowledged. */
  private overdueUpTo: number
  private flushAtMs = Infinity
  private retryAtMs = Infinity
  private retryWaitMs = FIRST_RETRY_MS

  constructor(
    private readonly topic: string,
    private oldest: number,
    private readonly sink: FeedSink,
  ) {
    this.sentUpTo = this.overdueUpTo = oldest
  }

  get end(): number {
    return this.oldest + this.items.length
  }

  addReader(instance: Instance, address: Address, inGroup: boolean): void {
    this.readers.set(instance, {address, inGroup, next: this.end})
  }

  removeReader(instance: Instance): void {
    this.readers.delete(instance)
  }

  nextFor(instance: Instance): number {
    return Math.max(this.oldest, this.readers.get(instance)?.next ?? this.end)
  }

  append(now: number, item: FeedItem): void {
    this.items.push(item)
    if (this.items.length > LIMITS.eventHistory) this.dropBefore(this.oldest + 1)
    this.flushAtMs = Math.min(this.flushAtMs, now + BATCH_MS)
  }

  /** False if the acknowledgement makes no sense. */
  acknowledge(instance: Instance, next: number): boolean {
    const reader = this.readers.get(instance)
    if (!reader || next > this.end) return false
    if (next > reader.next) this.retryWaitMs = FIRST_RETRY_MS
    reader.next = Math.max(reader.next, next)
    return true
  }

  /** Sends what is new. */
  flush(now: number): void {
    if (this.sentUpTo >= this.end) {
      this.flushAtMs = Infinity
      return
    }
    const group = this.sink.group()
    const readers = [...this.readers.values()]
    const addresses = readers.flatMap(({address, inGroup}) => (group && inGroup ? [] : [address]))
    if (group && addresses.length < readers.length) addresses.push(group)
    for (const news of this.pack(this.sentUpTo, this.end)) {
      for (const address of addresses) this.sink.send(address, news, false)
      this.sentUpTo = news.first + news.items.length
    }
    this.flushAtMs = this.sentUpTo < this.end ? now + BATCH_MS : Infinity
    this.retryWaitMs = FIRST_RETRY_MS
    if (this.retryAtMs <= now + FIRST_RETRY_MS) return
    this.retryAtMs = now + FIRST_RETRY_MS
    this.overdueUpTo = this.sentUpTo
  }

  tick(now: number): void {
    if (now >= this.retryAtMs) this.retry(now)
    if (now >= this.flushAtMs) this.flush(now)
  }

  nextDeadline(): number {
    return Math.min(this.flushAtMs, this.retryAtMs)
  }

  private retry(now: number): void {
    let slowest = this.sentUpTo
    for (const {address, next} of this.readers.values()) {
      slowest = Math.min(slowest, next)
      if (next >= this.overdueUpTo) continue
      for (const news of this.pack(next, this.sentUpTo)) this.sink.send(address, news, true)
    }
    this.dropBefore(slowest)
    this.overdueUpTo = this.sentUpTo
    this.retryAtMs = slowest < this.sentUpTo ? now + this.retryWaitMs : Infinity
    this.retryWaitMs = Math.min(LAST_RETRY_MS, 2 * this.retryWaitMs)
  }

  private dropBefore(number: number): void {
    this.oldest += this.items.splice(0, number - this.oldest).length
  }

  private pack(from: number, to: number): TopicUpdate[] {
    const {topic, oldest} = this
    const packets: TopicUpdate[] = []
    let first = Math.max(from, oldest)
    while (first < to && packets.length < PACKETS_AT_ONCE) {
      const items: FeedItem[] = []
      let room = bodyBytesFor(MIN_MTU) - HEADER_BYTES - Buffer.byteLength(topic)
      for (let number = first; number < to; number++) {
        const item = this.items[number - oldest]!
        room -= item.type === 'terms' ? TERMS_BYTES : EVENT_BYTES + Buffer.byteLength(item.member)
        if (room < 0 && items.length > 0) break
        items.push(item)
      }
      packets.push({topic, oldest, first, items})
      first += items.length
    }
    return packets
  }
}
