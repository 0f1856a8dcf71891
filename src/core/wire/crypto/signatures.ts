// A slice travels with no envelope: 0x53 | cluster id, inverted 4 | body. To release 0.1.0, which may overhear one,
// that is another cluster's datagram. With the true id it would be another wire version, and draw a warning.
import {HEADER_BYTES, TAG_BYTES} from './envelope.js'
import {WIRE_VERSION} from './keyring.js'

const SLICE_MARK = 0x53
export const SIGNATURE_BYTES = 5

/** How the two kinds of datagram of one cluster begin. */
export class Signatures {
  readonly slice: Buffer
  private readonly envelope: Buffer
  private readonly invertedId: number

  constructor(clusterId: string) {
    const id = Buffer.from(clusterId, 'hex')
    this.envelope = Buffer.of(WIRE_VERSION, ...id)
    this.slice = Buffer.of(SLICE_MARK, ...id.map((byte) => ~byte))
    this.invertedId = this.slice.readInt32BE(1)
  }

  isSlice(bytes: Buffer, at: number): boolean {
    const hasRoom = bytes.length - at >= SIGNATURE_BYTES
    return hasRoom && bytes[at] === SLICE_MARK && bytes.readInt32BE(at + 1) === this.invertedId
  }

  /**
   * Where the envelope at `at` ends. Receive offload joins datagrams, and Node does not say where. A slice shows its
   * length; an envelope does not, and ends at the next signature. Ciphertext holds one by chance in one datagram of
   * 400 million, which is then lost like any other.
   */
  endOfEnvelope(bytes: Buffer, at: number): number {
    const from = at + HEADER_BYTES + TAG_BYTES
    const nextEnvelope = bytes.indexOf(this.envelope, from)
    // Only the last of a joined run may be shorter than the others, and so of another kind.
    const next = nextEnvelope >= 0 ? nextEnvelope : bytes.indexOf(this.slice, from)
    return next >= 0 ? next : bytes.length
  }
}
