import {createDecipheriv, createSecretKey, type KeyObject} from 'node:crypto'

import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {DropReason} from '../counters.js'
import type {Instance} from '../fields.js'
import {
  CHANNEL_AT,
  CIPHER,
  CLUSTER_AT,
  COUNTER_AT,
  FINGERPRINT_AT,
  HEADER_BYTES,
  INSTANCE_AT,
  nonceFor,
  TAG_BYTES,
} from './envelope.js'
import {type Keyring, WIRE_VERSION} from './keyring.js'
import {ReplayWindow} from './replay-window.js'

const IDLE_CHANNEL_MS = 120_000

interface Channel {
  readonly instance: Instance
  readonly fingerprint: string
  readonly key: KeyObject
  readonly window: ReplayWindow
}

export interface Opened {
  readonly instance: Instance
  /** The code and body, in a buffer of their own. */
  readonly plaintext: Buffer
}

/** Opens datagrams. It remembers a sender only once a seal of that sender has held. */
export class Opener {
  private readonly channels = new RecentMap<string, Channel>(IDLE_CHANNEL_MS, 4 * LIMITS.members)
  private lastChannelName = ''

  constructor(private readonly keyring: Keyring) {}

  open(now: number, packet: Buffer): Opened | DropReason {
    if (packet.length <= HEADER_BYTES + TAG_BYTES) return 'malformed'
    const channelName = this.channelNameOf(packet)
    const known = this.channels.get(now, channelName)
    if (known && !this.keyring.find(known.fingerprint)) return 'wrongKey'
    const channel = known ?? this.describeChannel(packet)
    if (typeof channel === 'string') return channel

    const counter = packet.readUInt32BE(COUNTER_AT)
    const tagAt = packet.length - TAG_BYTES
    const decipher = createDecipheriv(CIPHER, channel.key, nonceFor(counter))
    decipher.setAAD(packet.subarray(0, HEADER_BYTES)).setAuthTag(packet.subarray(tagAt))
    const plaintext = decipher.update(packet.subarray(HEADER_BYTES, tagAt))
    try {
      decipher.final()
    } catch {
      return 'forged'
    }
    if (!known) this.channels.set(now, channelName, channel)
    return channel.window.admit(counter) ? {instance: channel.instance, plaintext} : 'replayed'
  }

  /** Packets come in runs on one channel, and comparing with the last name is far cheaper than making a string. */
  private channelNameOf(packet: Buffer): string {
    let same = 0
    while (same < this.lastChannelName.length && packet[same] === this.lastChannelName.charCodeAt(same)) same++
    if (same < COUNTER_AT) this.lastChannelName = packet.toString('latin1', 0, COUNTER_AT)
    return this.lastChannelName
  }

  private describeChannel(packet: Buffer): Channel | DropReason {
    if (packet.toString('hex', CLUSTER_AT, FINGERPRINT_AT) !== this.keyring.clusterId) return 'otherCluster'
    if (packet[0] !== WIRE_VERSION) return 'wrongVersion'
    const fingerprint = packet.toString('hex', FINGERPRINT_AT, INSTANCE_AT)
    const clusterKey = this.keyring.find(fingerprint)
    if (!clusterKey) return 'wrongKey'
    return {
      instance: packet.toString('hex', INSTANCE_AT, CHANNEL_AT),
      fingerprint,
      key: createSecretKey(this.keyring.derive(clusterKey, 'datagram', packet.subarray(0, COUNTER_AT))),
      window: new ReplayWindow(),
    }
  }
}
