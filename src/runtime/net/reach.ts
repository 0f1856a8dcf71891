import {randomBytes, randomInt} from 'node:crypto'
import type {Socket} from 'node:dgram'
import {lookup} from 'node:dns'
import {setTimeout as sleep} from 'node:timers/promises'

import {Counters} from '../../core/counters.js'
import type {ClusterConfig, Protocol} from '../../core/io.js'
import {type HostAddress, onePerSubnet} from '../../core/network/interface-choice.js'
import {IGNORE} from '../../core/node/endpoint.js'
import {type Address, hostOf, portOf} from '../../core/wire/address.js'
import {DatagramGate} from '../../core/wire/crypto/datagram-gate.js'
import type {Keyring} from '../../core/wire/crypto/keyring.js'
import {is} from '../../core/wire/message.js'
import {LOCATE, LOCATED} from '../../core/wire/messages/general.js'
import {monotonicMs} from './driver.js'
import {readHostNetwork} from './interfaces.js'
import {bindPorts, MULTICAST_TTL} from './ports.js'

const WAVES = 5
const WAVE_MS = 60
const MAX_TRIED = 8

interface Cluster {
  readonly clusterConfig: ClusterConfig
  readonly keyring: Keyring
}

/** Asks for the cluster from each of the addresses, and gives the first of them that another host answers. */
export async function firstToReach(ranked: readonly HostAddress[], cluster: Cluster): Promise<HostAddress | undefined> {
  const tried = onePerSubnet(ranked.filter(({loopback}) => !loopback)).slice(0, MAX_TRIED)
  if (tried.length < 2) return undefined
  const {multicast, peers} = cluster.clusterConfig
  const targets: Address[] = multicast ? [multicast] : []
  for (const peer of peers) {
    // Not waited for: a name that resolves late joins a later wave.
    lookup(hostOf(peer), {family: 4}, (error, host) => error || targets.push(`${host}:${portOf(peer)}`))
  }
  const ownHosts = readHostNetwork().addresses.map(({host}) => host)
  const trials = await Promise.all(tried.map(({host}) => Trial.open(host, cluster.keyring, ownHosts)))
  for (let wave = 0; wave < WAVES && !trials[0]?.isAnswered; wave++) {
    for (const trial of trials) for (const target of targets) trial?.ask(target)
    await sleep(WAVE_MS)
  }
  for (const trial of trials) trial?.socket.close()
  return tried.find((_, place) => trials[place]?.isAnswered)
}

/** The least of a client: it sends LOCATE from one address, and notes an answer. */
class Trial {
  isAnswered = false
  private readonly gate: DatagramGate
  private readonly nonce = randomInt(2 ** 47)

  private constructor(
    readonly socket: Socket,
    keyring: Keyring,
    ownHosts: readonly string[],
  ) {
    this.gate = new DatagramGate(keyring, randomBytes(16).toString('hex'), new Counters())
    const listener: Protocol = {
      datagram: (_now, message) => (this.isAnswered ||= is(message, LOCATED) && message.body.nonce === this.nonce),
      accept: () => IGNORE,
      mismatch() {},
      tick() {},
      nextDeadline: () => Infinity,
    }
    socket.on('error', () => {})
    socket.on('message', (packet, {address, port}) => {
      // A member on this very host answers every address.
      if (ownHosts.includes(address)) return
      this.gate.receive(monotonicMs(), packet, {address: `${address}:${port}`, adapter: 0, group: undefined}, listener)
    })
  }

  /** Undefined if the address has gone meanwhile. */
  static async open(host: string, keyring: Keyring, ownHosts: readonly string[]): Promise<Trial | undefined> {
    let socket: Socket | undefined
    try {
      socket = (await bindPorts([host], 0, false))[0]!.udp
      socket.setMulticastInterface(host)
      socket.setMulticastTTL(MULTICAST_TTL)
      return new Trial(socket, keyring, ownHosts)
    } catch {
      return void socket?.close()
    }
  }

  ask(to: Address): void {
    const body = LOCATE.encode({nonce: this.nonce, anybody: true})
    this.socket.send(this.gate.seal(monotonicMs(), to, LOCATE.code, body), portOf(to), hostOf(to))
  }
}
