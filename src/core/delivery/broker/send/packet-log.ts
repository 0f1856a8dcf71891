import {IndexedQueue} from '../../../util/indexed-queue.js'

const MAX_SLAB_BYTES = 256 * 1024
// What a packet costs to keep beyond its payload, so that many tiny ones count for something.
const UPKEEP_BYTES = 256

/** When a repair left, in terms that an acknowledgement can be compared with. */
export interface RepairStamp {
  /** How far the stream had been sent. */
  readonly sent: number
  /** The serial of the last POLL before it. */
  readonly poll: number
}

export interface Packet {
  readonly payload: Buffer
  /** The payload bytes of all packets before it. */
  readonly offset: number
  /** How many destinations it need not wait for. */
  readonly slack: number
  groupRepair: RepairStamp | undefined
}

/** The one buffer under all windows of a topic. The last packet keeps filling until somebody asks for it. */
export class PacketLog {
  private readonly packets = new IndexedQueue<Packet>()
  private slab: Buffer | undefined
  private openAt = 0
  private used = 0
  private sealedBytes = 0
  private slack = 0

  constructor(private payloadBytes: number) {}

  get first(): number {
    return this.packets.first
  }

  get end(): number {
    return this.packets.end + Number(this.used > this.openAt)
  }

  /** Ends the open packet, so that what comes next begins one. */
  cut(payloadBytes = this.payloadBytes): void {
    this.payloadBytes = payloadBytes
    if (!this.slab || this.used === this.openAt) return
    const payload = this.slab.subarray(this.openAt, this.used)
    this.packets.push({payload, offset: this.sealedBytes, slack: this.slack, groupRepair: undefined})
    this.sealedBytes += payload.length
    this.openAt = this.used
  }

  append(bytes: Buffer, slack: number): void {
    for (let at = 0; at < bytes.length;) {
      const opening = this.used === this.openAt
      if (opening && (!this.slab || this.slab.length - this.used < this.payloadBytes)) {
        const packets = Math.ceil(Math.min(bytes.length - at, MAX_SLAB_BYTES) / this.payloadBytes)
        this.slab = Buffer.allocUnsafe(packets * this.payloadBytes)
        this.openAt = this.used = 0
      }
      this.slack = opening ? slack : Math.min(slack, this.slack)
      const room = this.openAt + this.payloadBytes - this.used
      const copied = bytes.copy(this.slab!, this.used, at, Math.min(bytes.length, at + room))
      at += copied
      this.used += copied
      if (copied === room) this.cut()
    }
  }

  at(packet: number): Packet {
    if (packet === this.packets.end) this.cut()
    const found = this.packets.at(packet)
    if (!found) throw new Error(`Packet ${packet} is outside the log, ${this.first} to ${this.end}`)
    return found
  }

  bytesFrom(packet: number): number {
    return this.sealedBytes - (this.packets.at(packet)?.offset ?? this.sealedBytes) + this.used - this.openAt
  }

  memoryFrom(packet: number): number {
    return this.bytesFrom(packet) + UPKEEP_BYTES * (this.end - packet)
  }

  dropBefore(packet: number): void {
    if (packet >= this.end) {
      this.cut()
      this.slab = undefined
    }
    this.packets.dropBefore(packet)
  }
}
