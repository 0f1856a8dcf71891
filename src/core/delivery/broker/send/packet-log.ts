import {IndexedQueue} from '../../../util/indexed-queue.js'
import {BLOCK_OVERHEAD_BYTES, type BlockSealer} from '../../../wire/crypto/block-seal.js'
import {type BlockHeader, PacketKind, type StreamPacket} from '../../../wire/messages/blocks.js'

/** Less than this goes as plaintext packets, each under its own seal. */
const MIN_BLOCK_BYTES = 8 * 1024
// What a packet costs to keep beyond its payload, so that many tiny ones count for something.
const UPKEEP_BYTES = 256

/** When a repair left, in terms that an acknowledgement can be compared with. */
export interface RepairStamp {
  /** How far the stream had been sent. */
  readonly sent: number
  /** The serial of the last POLL before it. */
  readonly poll: number
  readonly atMs: number
}

export class Packet implements StreamPacket {
  groupSentAtMs: number | undefined = undefined
  groupRepair: RepairStamp | undefined = undefined

  constructor(
    /** The block that it is a slice of. */
    readonly block: BlockHeader | undefined,
    /** It lies in these bytes, with the packets that were closed with it. */
    private readonly source: Buffer,
    private readonly at: number,
    private readonly payloadBytes: number,
    /** The payload bytes of all packets before it. */
    readonly offset: number,
    /** How many receivers it need not wait for. */
    readonly slack: number,
  ) {}

  get kind(): PacketKind {
    if (!this.block) return PacketKind.plain
    return this.at + this.payloadBytes < this.source.length ? PacketKind.slice : PacketKind.lastSlice
  }

  get payload(): Buffer {
    return this.payloadOfRun(1)
  }

  /** Its payload and that of the slices after it, `count` in all. */
  payloadOfRun(count: number): Buffer {
    return this.source.subarray(this.at, this.at + count * this.payloadBytes)
  }
}

/**
 * The one buffer under all windows of a topic. Its tail, a block or a single packet, keeps filling until it is full or
 * somebody asks for it. So nothing waits for a block to fill.
 */
export class PacketLog {
  private readonly packets = new IndexedQueue<Packet>()
  private closedBytes = 0
  private tail: Buffer[] = []
  private tailBytes = 0
  private tailCapacity = 0
  private tailSlack = 0
  private lastBlockEnd = 0
  private largestBlock = 0

  constructor(
    private payloadBytes: number,
    private readonly sealer: BlockSealer,
    /** How many packets the next block may have. */
    private readonly blockPackets: () => number,
  ) {}

  get first(): number {
    return this.packets.first
  }

  /** The first packet of the tail. */
  get closedEnd(): number {
    return this.packets.end
  }

  get end(): number {
    const overhead = this.tailIsBlock ? BLOCK_OVERHEAD_BYTES : 0
    return this.packets.end + Math.ceil((this.tailBytes + overhead) / this.payloadBytes)
  }

  /** No block in the log has more packets than this. Zero when it holds none. */
  get largestBlockPackets(): number {
    return this.largestBlock
  }

  private get tailIsBlock(): boolean {
    return this.tailCapacity > this.payloadBytes && this.tailBytes >= MIN_BLOCK_BYTES
  }

  /** Closes the tail, so that what comes next begins a packet. */
  cut(payloadBytes = this.payloadBytes): void {
    if (this.tailIsBlock) {
      const {header, sealed} = this.sealer.seal(this.packets.end, this.tail, this.payloadBytes)
      this.push(sealed, header)
      this.lastBlockEnd = this.packets.end
      this.largestBlock = Math.max(this.largestBlock, this.lastBlockEnd - header.first)
    } else if (this.tailBytes > 0) this.push(Buffer.concat(this.tail), undefined)
    this.tail = []
    this.tailBytes = 0
    this.payloadBytes = payloadBytes
  }

  /** `bytes` must not change afterwards. */
  append(bytes: Buffer, slack: number): void {
    for (let at = 0; at < bytes.length;) {
      if (this.tailBytes === 0) this.openTail()
      const piece = bytes.subarray(at, at + this.tailCapacity - this.tailBytes)
      this.tail.push(piece)
      this.tailBytes += piece.length
      this.tailSlack = Math.min(slack, this.tailSlack)
      at += piece.length
      if (this.tailBytes === this.tailCapacity) this.cut()
    }
  }

  at(packet: number): Packet {
    if (packet >= this.packets.end) this.cut()
    const found = this.packets.at(packet)
    if (!found) throw new Error(`Packet ${packet} is outside the log, ${this.first} to ${this.end}`)
    return found
  }

  /** Unlike `at`, never closes the tail. */
  peek(packet: number): Packet | undefined {
    return this.packets.at(packet)
  }

  bytesFrom(packet: number): number {
    return this.closedBytes - (this.packets.at(packet)?.offset ?? this.closedBytes) + this.tailBytes
  }

  memoryFrom(packet: number): number {
    return this.bytesFrom(packet) + UPKEEP_BYTES * (this.end - packet)
  }

  dropBefore(packet: number): void {
    if (packet > this.packets.end) this.cut()
    this.packets.dropBefore(packet)
    if (this.first >= this.lastBlockEnd) this.largestBlock = 0
  }

  private openTail(): void {
    const blockBytes = this.blockPackets() * this.payloadBytes - BLOCK_OVERHEAD_BYTES
    this.tailCapacity = blockBytes >= MIN_BLOCK_BYTES ? Math.max(blockBytes, this.payloadBytes) : this.payloadBytes
    this.tailSlack = Infinity
  }

  private push(bytes: Buffer, block: BlockHeader | undefined): void {
    for (let at = 0; at < bytes.length; at += this.payloadBytes) {
      this.packets.push(new Packet(block, bytes, at, this.payloadBytes, this.closedBytes + at, this.tailSlack))
    }
    this.closedBytes += bytes.length
  }
}
