import type {Socket} from 'node:dgram'

import type {DatagramGate} from '../../core/wire/crypto/datagram-gate.js'
import type {SocketAddress} from './libc.js'
import {Offload, SLICES_BEFORE_OFFLOAD} from './offload.js'

const MAX_JOINED_BYTES = 64 * 1024
/** A read of more than this has been joined by the kernel, or is a large datagram: either way Node's reading is cheap enough. */
const SMALL_READ_BYTES = 2048
/** After this much the event loop gets its turn. */
const MAX_BATCHED_BYTES = 1024 * 1024
const UPKEEP_BYTES = 1024

/** Datagrams in a row from one sender, and how many reads brought them. */
export interface Received {
  readonly sender: SocketAddress
  readonly bytes: Buffer
  readonly reads: number
}

/**
 * What a socket has brought in one turn of the event loop. Slices in a row are joined, as receive offload would have
 * them, so that they are handled as one run where there is none.
 */
export class Burst {
  private received: Received[] = []
  private slices: Buffer[] = []
  private slicesSender: SocketAddress | undefined
  private sliceReads = 0
  private offload: Offload | undefined

  constructor(
    private readonly socket: Socket,
    private readonly gate: Pick<DatagramGate, 'isSlice'>,
    /** Called at the first datagram after each `take`. */
    onBegun: () => void,
  ) {
    socket.on('message', (bytes, sender) => {
      const isFirst = this.received.length === 0 && this.slices.length === 0
      if (isFirst) onBegun()
      if (!gate.isSlice(bytes)) return this.addAlone(bytes, sender)
      if (++this.sliceReads === SLICES_BEFORE_OFFLOAD) this.startOffload()
      this.addSlices(bytes, sender)
      if (isFirst && this.offload && bytes.length <= SMALL_READ_BYTES) this.readBatches(this.offload)
    })
  }

  take(): Received[] {
    this.joinSlices(false)
    const {received} = this
    this.received = []
    return received
  }

  private startOffload(): void {
    const offload = Offload.of(this.socket)
    if (typeof offload === 'string') return
    offload.joinOnReceipt()
    this.offload = offload
  }

  private readBatches(offload: Offload): void {
    let bytes = 0
    const take = (view: Buffer, sender: SocketAddress): void => {
      bytes += Math.max(UPKEEP_BYTES, view.length)
      if (this.gate.isSlice(view)) this.addSlices(view, sender, true)
      else this.addAlone(Buffer.from(view), sender, true)
    }
    for (let more = true; more && bytes < MAX_BATCHED_BYTES;) {
      more = offload.readBatch(take)
      this.joinSlices(true)
    }
  }

  private addAlone(bytes: Buffer, sender: SocketAddress, mustCopy = false): void {
    this.joinSlices(mustCopy)
    this.received.push({sender, bytes, reads: 1})
  }

  private addSlices(bytes: Buffer, sender: SocketAddress, mustCopy = false): void {
    const {slices, slicesSender} = this
    const fits = bytes.length === slices[0]?.length && (slices.length + 1) * bytes.length <= MAX_JOINED_BYTES
    if (!fits || sender.port !== slicesSender?.port || sender.address !== slicesSender.address)
      this.joinSlices(mustCopy)
    this.slices.push(bytes)
    this.slicesSender = sender
  }

  /** `mustCopy`: they may be views of the batch reader's memory. */
  private joinSlices(mustCopy: boolean): void {
    const {slices} = this
    if (slices.length === 0) return
    const bytes = slices.length > 1 || mustCopy ? Buffer.concat(slices) : slices[0]!
    this.received.push({sender: this.slicesSender!, bytes, reads: slices.length})
    this.slices = []
  }
}
