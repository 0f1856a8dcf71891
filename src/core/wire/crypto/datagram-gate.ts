import type {Counters, Counts} from '../../counters.js'
import type {Protocol} from '../../io.js'
import type {Address} from '../address.js'
import {DROP_COUNTERS, WIRE_COUNTERS} from '../counters.js'
import type {Instance} from '../fields.js'
import {decodeMessage} from '../message.js'
import {readSlices, SLICE, type Slices, writeSlices} from '../messages/blocks.js'
import {FINGERPRINT_AT, INSTANCE_AT} from './envelope.js'
import type {Keyring} from './keyring.js'
import {decodeNotice, describeMismatch, encodeNotice} from './mismatch.js'
import {Opener} from './opener.js'
import {Sealer} from './sealer.js'
import {SIGNATURE_BYTES, Signatures} from './signatures.js'

// One budget for all senders: anything kept for each would be state that a stranger can create.
const NOTICES_PER_SECOND = 50
/** Linux joins no more datagrams than this. */
const MAX_JOINED = 128

export interface Arrival {
  readonly address: Address
  readonly adapter: number
  readonly group: Address | undefined
}

/** Stands between raw datagrams and one run: seals what leaves, and opens, decodes or counts what comes. */
export class DatagramGate {
  private readonly sealer: Sealer
  private readonly opener: Opener
  private readonly signatures: Signatures
  private readonly wire: Counts<typeof WIRE_COUNTERS>
  private readonly drops: Counts<typeof DROP_COUNTERS>
  private noticesLeft = 0
  private refillAtMs = -Infinity

  constructor(
    private readonly keyring: Keyring,
    private readonly instance: Instance,
    counters: Counters,
  ) {
    this.sealer = new Sealer(keyring, instance)
    this.opener = new Opener(keyring)
    this.signatures = new Signatures(keyring.clusterId)
    this.wire = counters.of(WIRE_COUNTERS)
    this.drops = counters.of(DROP_COUNTERS)
  }

  seal(now: number, to: Address, code: number, body: Uint8Array): Buffer {
    const packet = this.sealer.seal(now, to, code, body)
    this.wire.packetsSent++
    this.wire.bytesSent += packet.length
    return packet
  }

  isSlice(datagram: Buffer): boolean {
    return this.signatures.isSlice(datagram, 0)
  }

  /** Writes the run's datagrams in a row, and returns where they end. */
  writeSlices(slices: Slices, target: Buffer, at: number): number {
    const end = writeSlices(slices, this.signatures.slice, target, at)
    this.wire.packetsSent += slices.count
    this.wire.bytesSent += end - at
    return end
  }

  /**
   * Takes one datagram, or several in a row that came in `reads` reads of the socket, and may write to them. Returns a
   * mismatch notice if the sender is owed one.
   */
  receive(now: number, bytes: Buffer, arrival: Arrival, target: Protocol, reads = 1): Buffer | undefined {
    let notice: Buffer | undefined
    let at = 0
    let datagrams = 0
    do {
      if (this.signatures.isSlice(bytes, at)) {
        const read = readSlices(bytes, at + SIGNATURE_BYTES, SIGNATURE_BYTES)
        if (read) this.receiveSlices(now, read.slices, arrival, target)
        else this.drops.malformed++
        at = read?.end ?? bytes.length
        datagrams += read?.slices.count ?? 1
      } else {
        const end = this.signatures.endOfEnvelope(bytes, at)
        notice = this.receiveSealed(now, bytes.subarray(at, end), arrival, target) ?? notice
        at = end
        datagrams++
      }
    } while (at < bytes.length && datagrams < MAX_JOINED)
    this.wire.packetsJoined += Math.max(0, datagrams - reads)
    return notice
  }

  private receiveSlices(now: number, body: Slices, {address, adapter, group}: Arrival, target: Protocol): void {
    this.wire.packetsReceived += body.count
    target.datagram(now, {type: SLICE, body}, {instance: '', address, adapter, group})
  }

  private receiveSealed(
    now: number,
    packet: Buffer,
    {address, adapter, group}: Arrival,
    target: Protocol,
  ): Buffer | undefined {
    const notice = decodeNotice(this.keyring, packet)
    if (notice) return void target.mismatch(now, describeMismatch(this.keyring, address, notice))

    const opened = this.opener.open(now, packet)
    if (typeof opened === 'string') {
      this.drops[opened]++
      return opened === 'wrongKey' || opened === 'wrongVersion' ? this.object(now, packet, address, target) : undefined
    }
    if (opened.instance === this.instance && group) return undefined
    const message = decodeMessage(opened.plaintext)
    if (typeof message === 'string') return void this.drops[message]++
    this.wire.packetsReceived++
    target.datagram(now, message, {instance: opened.instance, address, adapter, group})
    return undefined
  }

  private object(now: number, packet: Buffer, sender: Address, target: Protocol): Buffer | undefined {
    if (now >= this.refillAtMs) {
      this.refillAtMs = now + 1000
      this.noticesLeft = NOTICES_PER_SECOND
    }
    if (this.noticesLeft === 0) return undefined
    this.noticesLeft--
    const theirs = {version: packet.readUInt8(0), fingerprint: packet.toString('hex', FINGERPRINT_AT, INSTANCE_AT)}
    target.mismatch(now, describeMismatch(this.keyring, sender, theirs))
    return encodeNotice(this.keyring)
  }
}
