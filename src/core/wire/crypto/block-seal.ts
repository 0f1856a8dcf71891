// A sealed block: key fingerprint 4 | ciphertext | tag 16. Its key belongs to one stream of one broker, and its nonce is
// the number of its first packet. So it opens in that one place, which a subscriber passes once: a replay has no effect.
import {type Cipher, createCipheriv, createDecipheriv, createSecretKey, type KeyObject} from 'node:crypto'

import {invariant} from '../../util/invariant.js'
import type {Instance} from '../fields.js'
import {type BlockHeader, type BlockLayout, MAC_BYTES, MAX_BLOCK_BYTES} from '../messages/blocks.js'
import {CIPHER, nonceFor, PACKETS_PER_KEY, TAG_BYTES} from './envelope.js'
import type {ClusterKey, Keyring} from './keyring.js'

const FINGERPRINT_BYTES = 4
export const BLOCK_OVERHEAD_BYTES = FINGERPRINT_BYTES + TAG_BYTES

/** Names one numbering of packets, for ever. */
export interface StreamIdentity {
  readonly broker: Instance
  readonly stream: number
  /** Drawn for the stream, so that its keys are its own even if an instance should ever number its streams anew. */
  readonly salt: number
}

const macInput = Buffer.alloc(16)
const scratch = Buffer.allocUnsafe(MAX_BLOCK_BYTES)

/** Valid until the next call. Undefined if they are more than a block. */
function join(pieces: readonly Buffer[]): Buffer | undefined {
  if (pieces.length === 1) return pieces[0]
  let bytes = 0
  for (const piece of pieces) {
    if (bytes + piece.length > scratch.length) return undefined
    scratch.set(piece, bytes)
    bytes += piece.length
  }
  return scratch.subarray(0, bytes)
}

/** The keys of one stream under each cluster key. */
class StreamKeys {
  private readonly name: string
  private readonly macCiphers = new WeakMap<ClusterKey, Cipher>()
  private readonly cipherKeys = new WeakMap<ClusterKey, {readonly epoch: number; readonly key: KeyObject}>()

  constructor(
    private readonly keyring: Keyring,
    {broker, stream, salt}: StreamIdentity,
  ) {
    this.name = `${broker} ${stream} ${salt}`
  }

  cipherKey(clusterKey: ClusterKey, firstPacket: number): KeyObject {
    const epoch = Math.floor(firstPacket / PACKETS_PER_KEY)
    const known = this.cipherKeys.get(clusterKey)
    if (known?.epoch === epoch) return known.key
    const key = createSecretKey(this.keyring.derive(clusterKey, 'block', Buffer.from(`${this.name} ${epoch}`)))
    this.cipherKeys.set(clusterKey, {epoch, key})
    return key
  }

  /** A layout fits one block of AES, and that alone is a MAC. It costs a fraction of an HMAC, which needs an object each time. */
  mac(clusterKey: ClusterKey, {first, bytes, sliceBytes}: BlockLayout): number {
    const cipher =
      this.macCiphers.get(clusterKey) ??
      createCipheriv('aes-256-ecb', this.keyring.derive(clusterKey, 'block header', Buffer.from(this.name)), null)
    this.macCiphers.set(clusterKey, cipher)
    macInput.writeUIntBE(first, 0, 6)
    macInput.writeUInt16BE(bytes, 6)
    macInput.writeUInt16BE(sliceBytes, 8)
    return cipher.update(macInput).readUIntBE(0, MAC_BYTES)
  }
}

export class BlockSealer {
  private readonly keys: StreamKeys
  private lastFirst = -1

  constructor(
    private readonly keyring: Keyring,
    identity: StreamIdentity,
  ) {
    this.keys = new StreamKeys(keyring, identity)
  }

  /** Seals `pieces` as one block, whose slices are the packets from `first` on. */
  seal(first: number, pieces: readonly Buffer[], sliceBytes: number): {header: BlockHeader; sealed: Buffer} {
    invariant(first > this.lastFirst, 'no two blocks of a stream share a nonce')
    this.lastFirst = first
    const plaintext = join(pieces)
    invariant(plaintext, 'a block is no larger than its limit')

    const clusterKey = this.keyring.sending
    const cipher = createCipheriv(CIPHER, this.keys.cipherKey(clusterKey, first), nonceFor(first % PACKETS_PER_KEY))
    const ciphertext = cipher.update(plaintext)
    cipher.final()
    const sealed = Buffer.concat([Buffer.from(clusterKey.fingerprint, 'hex'), ciphertext, cipher.getAuthTag()])
    const bytes = sealed.length
    return {header: {first, bytes, sliceBytes, mac: this.keys.mac(clusterKey, {first, bytes, sliceBytes})}, sealed}
  }
}

export class BlockOpener {
  private readonly keys: StreamKeys
  private verified: BlockHeader | undefined

  constructor(
    private readonly keyring: Keyring,
    identity: StreamIdentity,
  ) {
    this.keys = new StreamKeys(keyring, identity)
  }

  /** Whether the broker has sealed such a block. Slices come in runs, so this costs one MAC a block. */
  verify(header: BlockHeader): boolean {
    if (this.verified && isSameHeader(this.verified, header)) return true
    if (!this.keyring.accepted.some((key) => this.keys.mac(key, header) === header.mac)) return false
    this.verified = header
    return true
  }

  /** The plaintext in a buffer of its own, or undefined if the seal does not hold. */
  open(first: number, slices: readonly Buffer[]): Buffer | undefined {
    const sealed = join(slices)
    if (!sealed || sealed.length <= BLOCK_OVERHEAD_BYTES) return undefined
    const clusterKey = this.keyring.find(sealed.toString('hex', 0, FINGERPRINT_BYTES))
    if (!clusterKey) return undefined

    const key = this.keys.cipherKey(clusterKey, first)
    const decipher = createDecipheriv(CIPHER, key, nonceFor(first % PACKETS_PER_KEY))
    const plaintext = decipher
      .setAuthTag(sealed.subarray(-TAG_BYTES))
      .update(sealed.subarray(FINGERPRINT_BYTES, -TAG_BYTES))
    try {
      decipher.final()
    } catch {
      return undefined
    }
    return plaintext
  }
}

function isSameHeader(a: BlockHeader, b: BlockHeader): boolean {
  return a.mac === b.mac && a.first === b.first && a.bytes === b.bytes && a.sliceBytes === b.sliceBytes
}
