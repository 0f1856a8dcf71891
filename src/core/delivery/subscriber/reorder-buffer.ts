import {IndexedQueue} from '../../util/indexed-queue.js'
import {xorInto} from '../../util/xor.js'
import type {BlockOpener} from '../../wire/crypto/block-seal.js'
import {MAX_BLOCK_PACKETS, PacketKind, packetOfShape, shapeOf, type StreamPacket} from '../../wire/messages/blocks.js'
import {MAX_HOLES, type NakRange, type Repair} from '../../wire/messages/delivery.js'
import {REPAIR_SPAN_PACKETS, windowPackets} from '../policy.js'

/** Keeping used packets costs the garbage collector, so it stops this long after the last loss. */
const KEEP_AFTER_LOSS_PACKETS = 4096
/** A slice may be a view that keeps 64 KiB of joined datagrams alive, so one that must wait longer is copied. */
const MAX_VIEW_DISTANCE = 256

/** `useless`: it cannot be used, and its packet is still missing. */
export type Arrival = 'kept' | 'duplicate' | 'early' | 'useless'

/**
 * A subscriber's window: holds packets until their turn, rebuilds lost ones from repairs, and opens blocks. A slice may
 * hold junk until its block has opened, so `next` never rests inside a block, and the broker keeps all of it till then.
 */
export class ReorderBuffer {
  /** The next packet to be taken. */
  next: number
  /** Every packet below this is known to have been sent. */
  highest: number
  windowBytes = 0
  /** Drop what is ahead of its turn. */
  strict = false

  private readonly packets: IndexedQueue<StreamPacket>
  /** The first packet that is missing. */
  private expected: number
  /** The last boundary between blocks or plain packets at or below `expected`. */
  private readyEnd: number
  /** The end of the last block that did not open. Below it, only a packet under a seal of its own is accepted. */
  private refetchEnd = 0
  private keepUntil: number
  private largestBytes = 1

  constructor(
    start: number,
    private readonly opener: BlockOpener,
  ) {
    this.next = this.expected = this.readyEnd = this.highest = start
    this.packets = new IndexedQueue(start)
    this.keepUntil = start + KEEP_AFTER_LOSS_PACKETS
  }

  /** Has room for a block that it has begun, even if the window has been made smaller since that was sealed. */
  get capacity(): number {
    const packets = windowPackets(this.windowBytes, this.largestBytes)
    const needsMore = packets < MAX_BLOCK_PACKETS && this.packets.at(this.next)?.kind === PacketKind.slice
    return needsMore ? MAX_BLOCK_PACKETS : packets
  }

  get isReady(): boolean {
    return this.next < this.readyEnd
  }

  get isRefetching(): boolean {
    return this.next < this.refetchEnd
  }

  get keepsUsedPackets(): boolean {
    return this.packets.first < this.next
  }

  /** `isAuthentic`: every byte of it came under a seal that has held. */
  accept(number: number, packet: StreamPacket, isAuthentic: boolean): Arrival {
    if (!this.isMissing(number)) return 'duplicate'
    if (number < this.refetchEnd && !isAuthentic) return 'useless'
    const {kind, payload} = packet
    this.largestBytes = Math.max(this.largestBytes, payload.length)
    this.learnSent(number + 1)
    if (number !== this.expected) this.keepUntil = number + KEEP_AFTER_LOSS_PACKETS
    if (number >= this.next + this.capacity || (this.strict && number !== this.expected)) return 'early'

    const mustCopy = !isAuthentic && number - this.next >= MAX_VIEW_DISTANCE
    this.packets.put(number, mustCopy ? {kind, payload: Buffer.from(payload)} : packet)
    for (let held = this.packets.at(this.expected); held; held = this.packets.at(this.expected)) {
      this.expected++
      if (held.kind !== PacketKind.slice) this.readyEnd = this.expected
    }
    return 'kept'
  }

  learnSent(sent: number): void {
    this.highest = Math.max(this.highest, sent)
  }

  /** `useless` when several of the packets are missing, or it has not kept the others. */
  repair({packets, lengths, payload}: Repair): Arrival {
    const [wanted, another] = packets.filter((number) => this.isMissing(number))
    if (wanted === undefined) return 'duplicate'
    if (another !== undefined) return 'useless'
    const bytes = packets.length > 1 ? Buffer.from(payload) : payload
    let shape = lengths
    let isAuthentic = true
    for (const number of packets) {
      if (number === wanted) continue
      const known = this.packets.at(number)
      if (!known || known.payload.length > bytes.length) return 'useless'
      xorInto(bytes, known.payload)
      shape ^= shapeOf(known)
      if (known.kind !== PacketKind.plain && number >= this.next) isAuthentic = false
    }
    const rebuilt = packetOfShape(shape, bytes)
    // No later check would find junk that an unopened slice had put into plaintext.
    if (!rebuilt || (rebuilt.kind === PacketKind.plain && !isAuthentic)) return 'useless'
    return this.accept(wanted, rebuilt, isAuthentic)
  }

  /**
   * The plaintext of the next packet or block; call it while `isReady`. `spoiled`: the block did not open, and its
   * packets are missing again. `unreadable`: nor did it open when they had come under their own seals.
   */
  take(): Buffer | 'spoiled' | 'unreadable' {
    const first = this.packets.at(this.next)!
    if (first.kind === PacketKind.plain) return this.advance(1, first.payload)

    const slices = [first.payload]
    for (let last = first; last.kind === PacketKind.slice;) {
      last = this.packets.at(this.next + slices.length)!
      slices.push(last.payload)
    }
    const plaintext = this.opener.open(this.next, slices)
    if (plaintext) return this.advance(slices.length, plaintext)
    if (this.isRefetching) return 'unreadable'
    this.refetchEnd = this.next + slices.length
    this.expected = this.readyEnd = this.next
    for (let number = this.next; number < this.refetchEnd; number++) this.packets.put(number, undefined)
    return 'spoiled'
  }

  forgetBefore(packet: number): void {
    this.packets.dropBefore(packet)
  }

  /** What is missing below `horizon`, which is as far as the window, and one datagram, can tell. */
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

  private advance(packets: number, plaintext: Buffer): Buffer {
    this.next += packets
    const repairsAreLikely = this.next < this.keepUntil && !this.strict
    this.forgetBefore(repairsAreLikely ? this.next - REPAIR_SPAN_PACKETS : this.next)
    return plaintext
  }

  private isMissing(packet: number): boolean {
    return packet === this.expected || (packet > this.expected && !this.packets.at(packet))
  }
}
