import {IndexedQueue} from '../../util/indexed-queue.js'
import {xorInto} from '../../util/xor.js'
import type {BlockOpener} from '../../wire/crypto/block-seal.js'
import {
  blockEnd,
  MAX_BLOCK_PACKETS,
  PacketKind,
  packetOfShape,
  shapeOf,
  sliceAt,
  type SliceRun,
  type StreamPacket,
} from '../../wire/messages/blocks.js'
import {MAX_HOLES, type NakRange, type Repair} from '../../wire/messages/delivery.js'
import {REPAIR_SPAN_PACKETS, windowPackets} from '../policy.js'

/** Keeping used packets costs the garbage collector, so it stops this long after the last loss. */
const KEEP_AFTER_LOSS_PACKETS = 4096
/** A slice may be a view that keeps 64 KiB of joined datagrams alive, so one that must wait longer is copied. */
const MAX_VIEW_DISTANCE = 256

/** `useless`: it cannot be used, and its packet is still missing. */
export type Arrival = 'kept' | 'duplicate' | 'early' | 'useless'

/** A run stands under the number of each of its packets. */
type Held = StreamPacket | SliceRun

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

  private readonly packets: IndexedQueue<Held>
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
    const needsMore = packets < MAX_BLOCK_PACKETS && this.packetAt(this.next)?.kind === PacketKind.slice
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
    this.noteArrival(number, 1, packet.payload.length)
    if (number >= this.next + this.capacity || (this.strict && number !== this.expected)) return 'early'
    this.hold(number, 1, isAuthentic ? packet : this.unpinned(number, packet))
    return 'kept'
  }

  /** Keeps the run as it is, if all of it is wanted. Otherwise each of its slices has to be offered to `accept`. */
  acceptWhole(run: SliceRun): boolean {
    const {packet, count, block} = run
    if (packet < Math.max(this.expected, this.refetchEnd) || this.strict) return false
    if (packet + count > this.next + windowPackets(this.windowBytes, Math.max(this.largestBytes, block.sliceBytes)))
      return false
    for (let number = packet; number < Math.min(packet + count, this.packets.end); number++) {
      if (this.packets.at(number)) return false
    }
    this.noteArrival(packet, count, block.sliceBytes)
    this.hold(packet, count, this.unpinned(packet, run))
    return true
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
      const known = this.packetAt(number)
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
    const pieces: Buffer[] = []
    let end = this.next
    let kind: PacketKind
    do {
      const held = this.packets.at(end)!
      pieces.push(held.payload)
      end += countOf(held)
      kind = lastKindOf(held)
    } while (kind === PacketKind.slice)

    const plaintext = kind === PacketKind.plain && pieces.length === 1 ? pieces[0] : this.opener.open(this.next, pieces)
    if (plaintext) {
      this.advanceTo(end)
      return plaintext
    }
    if (this.isRefetching) return 'unreadable'
    this.refetchEnd = end
    this.expected = this.readyEnd = this.next
    for (let number = this.next; number < end; number++) this.packets.put(number, undefined)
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

  private noteArrival(first: number, count: number, packetBytes: number): void {
    this.largestBytes = Math.max(this.largestBytes, packetBytes)
    this.learnSent(first + count)
    if (first !== this.expected) this.keepUntil = first + KEEP_AFTER_LOSS_PACKETS
  }

  private unpinned<Piece extends Held>(number: number, piece: Piece): Piece {
    return number - this.next < MAX_VIEW_DISTANCE ? piece : {...piece, payload: Buffer.from(piece.payload)}
  }

  private hold(first: number, count: number, piece: Held): void {
    for (let number = first; number < first + count; number++) this.packets.put(number, piece)
    for (let held = this.packets.at(this.expected); held; held = this.packets.at(this.expected)) {
      this.expected += countOf(held)
      if (lastKindOf(held) !== PacketKind.slice) this.readyEnd = this.expected
    }
  }

  private packetAt(number: number): StreamPacket | undefined {
    const held = this.packets.at(number)
    return held && 'block' in held ? sliceAt(held, number) : held
  }

  private advanceTo(next: number): void {
    this.next = next
    const repairsAreLikely = next < this.keepUntil && !this.strict
    this.forgetBefore(repairsAreLikely ? next - REPAIR_SPAN_PACKETS : next)
  }

  private isMissing(packet: number): boolean {
    return packet === this.expected || (packet > this.expected && !this.packets.at(packet))
  }
}

function countOf(held: Held): number {
  return 'block' in held ? held.count : 1
}

function lastKindOf(held: Held): PacketKind {
  if (!('block' in held)) return held.kind
  return held.packet + held.count < blockEnd(held.block) ? PacketKind.slice : PacketKind.lastSlice
}
