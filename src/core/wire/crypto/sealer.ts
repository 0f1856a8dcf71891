import {createCipheriv, createSecretKey, type KeyObject} from 'node:crypto'

import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Address} from '../address.js'
import type {Instance} from '../fields.js'
import {
  CHANNEL_AT,
  CIPHER,
  CLUSTER_AT,
  COUNTER_AT,
  HEADER_BYTES,
  MAX_MTU,
  nonceFor,
  PACKETS_PER_KEY,
  TAG_BYTES,
} from './envelope.js'
import {type ClusterKey, type Keyring, WIRE_VERSION} from './keyring.js'

const IDLE_CHANNEL_MS = 60_000

interface Channel {
  readonly clusterKey: ClusterKey
  readonly key: KeyObject
  readonly header: Buffer
  counter: number
}

const plaintext = Buffer.allocUnsafe(MAX_MTU)

/**
 * Seals the datagrams of one instance. Each destination gets a channel, so that bulk data to one cannot push a
 * heartbeat out of another's replay window. A channel's number is never used again, so no nonce repeats under a key.
 */
export class Sealer {
  private readonly channels = new RecentMap<Address, Channel>(IDLE_CHANNEL_MS, 2 * LIMITS.members)
  private channelsOpened = 0

  constructor(
    private readonly keyring: Keyring,
    private readonly instance: Instance,
  ) {}

  /** The result is a new buffer, so a socket may read it later. */
  seal(now: number, to: Address, code: number, body: Uint8Array): Buffer {
    const channel = this.channelTo(now, to)
    const counter = channel.counter++
    channel.header.writeUInt32BE(counter, COUNTER_AT)
    plaintext[0] = code
    plaintext.set(body, 1)

    const cipher = createCipheriv(CIPHER, channel.key, nonceFor(counter)).setAAD(channel.header)
    const ciphertext = cipher.update(plaintext.subarray(0, 1 + body.length))
    cipher.final()
    return Buffer.concat(
      [channel.header, ciphertext, cipher.getAuthTag()],
      HEADER_BYTES + ciphertext.length + TAG_BYTES,
    )
  }

  private channelTo(now: number, to: Address): Channel {
    const clusterKey = this.keyring.sending
    const known = this.channels.get(now, to)
    if (known?.clusterKey === clusterKey && known.counter < PACKETS_PER_KEY) return known

    const header = Buffer.alloc(HEADER_BYTES)
    header[0] = WIRE_VERSION
    header.write(this.keyring.clusterId + clusterKey.fingerprint + this.instance, CLUSTER_AT, 'hex')
    header.writeUInt32BE(this.channelsOpened++, CHANNEL_AT)
    const key = createSecretKey(this.keyring.derive(clusterKey, 'datagram', header.subarray(0, COUNTER_AT)))
    const channel = {clusterKey, key, header, counter: 0}
    this.channels.set(now, to, channel)
    return channel
  }
}
