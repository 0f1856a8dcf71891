import type {RemoteInfo} from 'node:dgram'

const MAX_JOINED_BYTES = 64 * 1024

/** What one or more reads of a socket brought from one sender. */
export interface Received {
  readonly remote: RemoteInfo
  readonly reads: Buffer[]
}

/**
 * What a socket has brought in one turn of the event loop. Slices in a row are kept together, as receive offload
 * would have them, so that they are handled as one run where there is none.
 */
export class Burst {
  private received: Received[] = []
  /** The last of them, if it holds slices. */
  private slices: Received | undefined

  get isEmpty(): boolean {
    return this.received.length === 0
  }

  add(bytes: Buffer, remote: RemoteInfo, isSlice: boolean): void {
    if (isSlice && this.slices && continues(this.slices, bytes, remote)) {
      this.slices.reads.push(bytes)
      return
    }
    const received = {remote, reads: [bytes]}
    this.received.push(received)
    this.slices = isSlice ? received : undefined
  }

  take(): Received[] {
    const {received} = this
    this.received = []
    this.slices = undefined
    return received
  }
}

function continues({remote, reads}: Received, {length}: Buffer, {address, port}: RemoteInfo): boolean {
  const fits = length === reads[0]!.length && (reads.length + 1) * length <= MAX_JOINED_BYTES
  return fits && port === remote.port && address === remote.address
}
