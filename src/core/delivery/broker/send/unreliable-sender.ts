import {IndexedQueue} from '../../../util/indexed-queue.js'
import {Pacer} from '../../../util/pacer.js'
import {LOOSE, type UnreliableData} from '../../../wire/messages/delivery.js'
import {PayloadCursor} from '../../../wire/payloads.js'
import {encodeEntryHead, type StreamEntry} from '../../entries.js'
import type {TopicContext} from '../../policy.js'
import type {Sender} from './sender.js'

const LOOKAHEAD_PACKETS = 64
/** With no acknowledgement to go by, and no `rate` set: a pace that a busy receiver's stock buffer keeps up with. */
const BLIND_BYTES_PER_SECOND = 5_000_000

/** Unreliable delivery: each packet goes once, to wherever the reliable sender's would. */
export class UnreliableSender {
  private readonly queue = new IndexedQueue<UnreliableData>()
  private readonly pacer = new Pacer()
  private lane = 0

  constructor(
    private readonly context: TopicContext,
    private readonly sender: Sender,
  ) {}

  wantsMore(): boolean {
    return this.queue.size < LOOKAHEAD_PACKETS
  }

  dueAtMs(): number {
    return this.queue.size > 0 ? this.pacer.readyAtMs : Infinity
  }

  /** Splits a batch between messages, so that a lost packet takes only its own with it. */
  append(batch: StreamEntry): void {
    const room = this.sender.payloadBytes - encodeEntryHead(batch).length
    const cursor = new PayloadCursor(batch.body)
    let more = cursor.next()
    for (let done = 0, start = 0; more;) {
      let count = 0
      let end: number
      do {
        end = cursor.end
        count++
      } while ((more = cursor.next()) && cursor.end - start <= room)
      const body = batch.body.subarray(start, end)
      this.enqueue({...batch, sequence: batch.sequence + done, counter: batch.counter + done, count, body})
      done += count
      start = end
    }
  }

  sendOne(now: number): number {
    const unreliable = this.queue.at(this.queue.first)
    if (!unreliable || now < this.pacer.readyAtMs) return 0
    const {network, policy, counts} = this.context
    const {group, direct} = this.sender
    const to = direct[this.lane++]?.address ?? (group.length > 0 ? policy.address : undefined)
    if (to) {
      network.send(to, LOOSE, unreliable)
      counts.dataPackets++
    }
    if (this.lane >= direct.length + Number(group.length > 0)) {
      this.lane = 0
      this.queue.shift()
      const rate = Number.isFinite(policy.rateBytesPerSecond) ? Infinity : BLIND_BYTES_PER_SECOND
      this.pacer.spend(now, Math.max(1000, unreliable.payload.length), rate)
    }
    return unreliable.payload.length
  }

  private enqueue(entry: StreamEntry): void {
    const bytes = Buffer.concat([encodeEntryHead(entry), entry.body])
    const {payloadBytes} = this.sender
    for (let at = 0; at < bytes.length; at += payloadBytes) {
      const payload = bytes.subarray(at, at + payloadBytes)
      this.queue.push({stream: this.context.stream, packet: this.queue.end, opens: at === 0, payload})
    }
  }
}
