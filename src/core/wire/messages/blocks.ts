// Bulk data is sealed a block at a time (see crypto/block-seal.ts), and each packet carries one slice of a block.
import {defineMessage} from '../message.js'
import {type Asking, askingFlags, MAX_PAYLOAD_BYTES, readAsk, readSpreadMs} from './delivery.js'

/** A subscriber below this level cannot open blocks. */
export const BLOCKS_LEVEL = 2
/** With their headers, the slices of a block this size fit the 64 KiB that the kernel moves in one piece. */
export const MAX_BLOCK_BYTES = 61_000
export const MAX_BLOCK_PACKETS = 64
export const MAC_BYTES = 6

/** What a packet of a stream holds: plaintext, a slice with more of its block to come, or a block's last slice. */
export const PacketKind = {plain: 0, slice: 1, lastSlice: 2} as const
export type PacketKind = (typeof PacketKind)[keyof typeof PacketKind]

export interface StreamPacket {
  readonly kind: PacketKind
  readonly payload: Buffer
}

const KIND_SHIFT = 14

/** A packet's kind and length in the 16 bits that a REPAIR combines. For plaintext that is just the length. */
export function shapeOf({kind, payload}: StreamPacket): number {
  return (kind << KIND_SHIFT) | payload.length
}

/** Undefined if no packet of that shape fits in `bytes`. */
export function packetOfShape(shape: number, bytes: Buffer): StreamPacket | undefined {
  const kind = shape >> KIND_SHIFT
  const length = shape & ((1 << KIND_SHIFT) - 1)
  if (kind > PacketKind.lastSlice || length === 0 || length > bytes.length) return undefined
  return {kind: kind as PacketKind, payload: bytes.subarray(0, length)}
}

/** Where a block lies in its stream, and how it is cut. */
export interface BlockLayout {
  /** The packet number of its first slice. */
  readonly first: number
  readonly bytes: number
  /** The size of every slice but the last. */
  readonly sliceBytes: number
}

export interface BlockHeader extends BlockLayout {
  /** Proves that the broker sealed a block of this layout. */
  readonly mac: number
}

/** Nothing in it is authentic until `block.mac` has been checked, and its payload not until the block has opened. */
export interface Slice extends Asking, StreamPacket {
  readonly block: BlockHeader
  readonly packet: number
}

const FIRST_AT = 4
const BYTES_AT = 10
const SLICE_BYTES_AT = 12
const MAC_AT = 14
const INDEX_AT = MAC_AT + MAC_BYTES
const FLAGS_AT = INDEX_AT + 1
const HEAD_BYTES = FLAGS_AT + 1

const scratch = Buffer.allocUnsafe(HEAD_BYTES + MAX_PAYLOAD_BYTES)

/** The length that the slice at `at` claims, with its head. Zero if there is no head, or it makes no sense. */
export function sliceLength(bytes: Buffer, at: number): number {
  if (bytes.length - at <= HEAD_BYTES) return 0
  const blockBytes = bytes.readUInt16BE(at + BYTES_AT)
  const sliceBytes = bytes.readUInt16BE(at + SLICE_BYTES_AT)
  if (sliceBytes > MAX_PAYLOAD_BYTES || blockBytes > Math.min(MAX_BLOCK_BYTES, sliceBytes * MAX_BLOCK_PACKETS)) return 0
  const rest = blockBytes - bytes[at + INDEX_AT]! * sliceBytes
  return rest > 0 ? HEAD_BYTES + Math.min(rest, sliceBytes) : 0
}

/** stream 4 | the block's first packet 6, bytes 2, slice size 2 and MAC 6 | index in the block 1 | flags 1 | payload */
export const SLICE = defineMessage<Slice>({
  code: 139,
  name: 'SLICE',
  bulk: true,
  unsealed: true,
  encode(slice) {
    const {block, payload} = slice
    scratch.writeUInt32BE(slice.stream, 0)
    scratch.writeUIntBE(block.first, FIRST_AT, 6)
    scratch.writeUInt16BE(block.bytes, BYTES_AT)
    scratch.writeUInt16BE(block.sliceBytes, SLICE_BYTES_AT)
    scratch.writeUIntBE(block.mac, MAC_AT, MAC_BYTES)
    scratch[INDEX_AT] = slice.packet - block.first
    scratch[FLAGS_AT] = askingFlags(slice)
    scratch.set(payload, HEAD_BYTES)
    return scratch.subarray(0, HEAD_BYTES + payload.length)
  },
  decode(bytes) {
    if (bytes.length === 0 || sliceLength(bytes, 0) !== bytes.length) return undefined
    const block = {
      first: bytes.readUIntBE(FIRST_AT, 6),
      bytes: bytes.readUInt16BE(BYTES_AT),
      sliceBytes: bytes.readUInt16BE(SLICE_BYTES_AT),
      mac: bytes.readUIntBE(MAC_AT, MAC_BYTES),
    }
    const index = bytes[INDEX_AT]!
    return {
      stream: bytes.readUInt32BE(0),
      block,
      packet: block.first + index,
      ask: readAsk(bytes[FLAGS_AT]!),
      spreadMs: readSpreadMs(bytes[FLAGS_AT]!),
      kind: (index + 1) * block.sliceBytes < block.bytes ? PacketKind.slice : PacketKind.lastSlice,
      payload: bytes.subarray(HEAD_BYTES),
    }
  },
})

/** What would ride in a DATA packet, while only slices flow: they have no seal to protect it. */
export const RIDER = defineMessage<{readonly stream: number; readonly rider: Uint8Array}>({
  code: 140,
  name: 'RIDER',
  bulk: true,
  encode({stream, rider}) {
    scratch.set(rider, scratch.writeUInt32BE(stream, 0))
    return scratch.subarray(0, 4 + rider.length)
  },
  decode: (bytes) => (bytes.length > 4 ? {stream: bytes.readUInt32BE(0), rider: bytes.subarray(4)} : undefined),
})
