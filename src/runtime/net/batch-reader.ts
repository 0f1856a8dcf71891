import {decodeAddress, type Libc, type SocketAddress} from './libc.js'

const SLOTS = 64
/** Room for the largest datagram. The kernel gives a page only once it is written to. The odd part spreads the slots over the cache. */
const SLOT_BYTES = 65_536 + 1536
const NAME_BYTES = 32
const MSG_DONTWAIT = 0x40

// `struct mmsghdr` and `struct iovec` on 64-bit, little-endian Linux.
const HEADER_BYTES = 64
const NAME_LENGTH_AT = 8
const VECTOR_AT = 16
const VECTOR_COUNT_AT = 24
const LENGTH_AT = 56
const VECTOR_BYTES = 16

/**
 * Reads many datagrams in one system call. Node reads them one at a time, and that is most of what a slice costs where
 * the network card does not join them.
 */
export class BatchReader {
  // None of these is from Node's pool or on V8's heap, so their addresses hold.
  private readonly headers = Buffer.allocUnsafeSlow(SLOTS * HEADER_BYTES).fill(0)
  private readonly vectors = Buffer.allocUnsafeSlow(SLOTS * VECTOR_BYTES)
  private readonly names = Buffer.allocUnsafeSlow(SLOTS * NAME_BYTES).fill(0)
  private readonly slots = Buffer.allocUnsafeSlow(SLOTS * SLOT_BYTES)
  private lastName = Buffer.alloc(0)
  private lastSender: SocketAddress | undefined

  constructor(private readonly libc: Libc) {
    const {headers, vectors} = this
    for (let slot = 0; slot < SLOTS; slot++) {
      const pointerInto = (buffer: Buffer, stride: number): bigint => libc.addressOf(buffer) + BigInt(slot * stride)
      const at = slot * HEADER_BYTES
      headers.writeBigUInt64LE(pointerInto(this.names, NAME_BYTES), at)
      headers.writeUInt32LE(NAME_BYTES, at + NAME_LENGTH_AT)
      headers.writeBigUInt64LE(pointerInto(vectors, VECTOR_BYTES), at + VECTOR_AT)
      headers.writeBigUInt64LE(1n, at + VECTOR_COUNT_AT)
      vectors.writeBigUInt64LE(pointerInto(this.slots, SLOT_BYTES), slot * VECTOR_BYTES)
      vectors.writeBigUInt64LE(BigInt(SLOT_BYTES), slot * VECTOR_BYTES + 8)
    }
  }

  /** Hands over what is waiting, each as a view that holds until the next call. True if there may be more. */
  read(fd: number, take: (datagram: Buffer, sender: SocketAddress) => void): boolean {
    const {headers} = this
    const count = this.libc.recvmmsg(fd, headers, SLOTS, MSG_DONTWAIT, null)
    for (let slot = 0; slot < count; slot++) {
      const at = slot * HEADER_BYTES
      const sender = this.senderIn(slot, Math.min(NAME_BYTES, headers.readUInt32LE(at + NAME_LENGTH_AT)))
      headers.writeUInt32LE(NAME_BYTES, at + NAME_LENGTH_AT)
      const start = slot * SLOT_BYTES
      if (sender) take(this.slots.subarray(start, start + headers.readUInt32LE(at + LENGTH_AT)), sender)
    }
    return count === SLOTS
  }

  private senderIn(slot: number, length: number): SocketAddress | undefined {
    const {names, lastName} = this
    const start = slot * NAME_BYTES
    let same = 0
    while (same < length && names[start + same] === lastName[same]) same++
    if (same === length) return this.lastSender
    this.lastName = Buffer.from(names.subarray(start, start + length))
    return (this.lastSender = decodeAddress(this.libc, this.lastName))
  }
}
