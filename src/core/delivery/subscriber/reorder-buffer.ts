import {IndexedQueue} from '../../util/indexed-queue.js'
import {xorInto} from '../../util/xor.js'
import {MAX_HOLES, type NakRange, type Repair} from '../../wire/messages/delivery.js'
import {REPAIR_SPAN_PACKETS, windowPackets} from '../policy.js'

/** Keeping used packets costs the garbage collector, so it stops this long after the last loss. */
const KEEP_AFTER_LOSS_PACKETS = 4096

export type Arrival = 'kept' | 'duplicate' | 'early'

/** A subscriber's window: holds packets until their turn, and rebuilds lost ones from repairs. */
export class ReorderBuffer {
  /** The next packet to be taken. */
  next: number
  /** The first packet that it lacks. */
  expected: number
  /** Every packet below this is known to have been sent. */
  highest: number
  windowBytes = 0
  /** Drop what is ahead of its turn. */
  strict = false

  private readonly packets: IndexedQueue<Buffer>
  private keepUntil: number
  private largestBytes = 1

  constructor(start: number) {
    this.next = this.expected = this.highest = start
    this.packets = new IndexedQueue(start)
    this.keepUntil = start + KEEP_AFTER_LOSS_PACKETS
  }

  get capacity(): number {
    return windowPackets(this.windowBytes, this.largestBytes)
  }

  get keepsUsedPackets(): boolean {
    return this.packets.first < this.next
  }

  accept(packet: number, payload: Buffer): Arrival {
    if (!this.lacks(packet)) return 'duplicate'
    this.largestBytes = Math.max(this.largestBytes, payload.length)
    this.learnSent(packet + 1)
    if (packet !== this.expected) this.keepUntil = packet + KEEP_AFTER_LOSS_PACKETS
    if (packet >= this.next + this.capacity || (this.strict && packet !== this.expected)) return 'early'
    this.packets.put(packet, payload)
    while (this.packets.at(this.expected)) this.expected++
    return 'kept'
  }

  learnSent(sent: number): void {
    this.highest = Math.max(this.highest, sent)
  }

  /** `useless` when it lacks several of the packets, or has not kept the others. */
  repair({packets, lengths, payload}: Repair): Arrival | 'useless' {
    const unknown = packets.filter((packet) => this.lacks(packet))
    const [wanted] = unknown
    if (wanted === undefined) return 'duplicate'
    if (unknown.length > 1) return 'useless'
    const rebuilt = packets.length > 1 ? Buffer.from(payload) : payload
    let length = lengths
    for (const packet of packets) {
      if (packet === wanted) continue
      const known = this.packets.at(packet)
      if (!known || known.length > rebuilt.length) return 'useless'
      xorInto(rebuilt, known)
      length ^= known.length
    }
    return length > 0 && length <= rebuilt.length ? this.accept(wanted, rebuilt.subarray(0, length)) : 'useless'
  }

  take(): Buffer | undefined {
    if (this.next === this.expected) return undefined
    const payload = this.packets.at(this.next++)
    this.forgetBefore(this.next < this.keepUntil && !this.strict ? this.next - REPAIR_SPAN_PACKETS : this.next)
    return payload
  }

  forgetBefore(packet: number): void {
    this.packets.dropBefore(packet)
  }

  /** What it lacks below `horizon`, which is as far as the window, and one datagram, can tell. */
  survey(): {horizon: number; holes: NakRange[]} {
    const end = Math.max(this.expected, Math.min(this.highest, this.next + this.capacity))
    const holes: NakRange[] = []
    for (let packet = this.expected; packet < end; packet++) {
      if (this.packets.at(packet)) continue
      if (holes.length === MAX_HOLES) return {horizon: packet, holes}
      const from = packet
      while (packet < end && !this.packets.at(packet)) packet++
      holes.push({from, to: packet})
    }
    return {horizon: end, holes}
  }

  private lacks(packet: number): boolean {
    return packet === this.expected || (packet > this.expected && !this.packets.at(packet))
  }
}
