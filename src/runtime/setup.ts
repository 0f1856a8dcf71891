import {lookup} from 'node:dns/promises'

import {type Failure, MusterError} from '../core/errors.js'
import type {ClusterConfig} from '../core/io.js'
import {checkName} from '../core/names.js'
import {
  describeAddress,
  type HostAddress,
  type Interface,
  type WantedInterface,
} from '../core/network/interface-choice.js'
import {isLoopback, isSubnet} from '../core/network/subnet.js'
import {type Address, DEFAULT_GROUP, DEFAULT_PORT, hostOf, isAddress, isGroup, portOf} from '../core/wire/address.js'
import {MAX_MTU, MIN_MTU} from '../core/wire/crypto/envelope.js'
import {Keyring} from '../core/wire/crypto/keyring.js'
import {findKeyFile, readKeys} from './fs/key-file.js'
import {findInterfaces, type Match} from './net/find-interfaces.js'
import {inspect} from './net/interfaces.js'
import {firstToReach} from './net/reach.js'

/** How to reach a cluster. The defaults are those of the command line; its variables and config file are not read. */
export interface ClusterOptions {
  readonly cluster?: string
  /** Names, addresses or CIDRs. A client uses the first that is ready. */
  readonly interfaces?: readonly string[]
  /** `ADDRESS:PORT`, or false for none. */
  readonly multicast?: string | false
  /** `HOST` or `HOST:PORT`. */
  readonly peers?: readonly string[]
  readonly keyFile?: string
  /** Lowers the interface's MTU. */
  readonly mtu?: number
  readonly onWarning?: (warning: Failure) => void
  readonly signal?: AbortSignal
}

export interface ListenOptions {
  /** Binds this port or fails; 0 for any. By default, the first free one from 7421. */
  readonly port?: number
  /** `HOST` or `HOST:PORT`: where others reach a member behind a port mapping. By default, the port is the one bound. */
  readonly advertise?: string
}

/** The options, checked and matched to this host. */
export interface Setup {
  readonly clusterConfig: ClusterConfig
  /** What was asked for, one for each of `interfaces`. */
  readonly wanted: readonly WantedInterface[]
  /** Replaced whenever the host's network changes. */
  interfaces: readonly Interface[]
  /** See `mtuFor`. */
  readonly maxMtu: number
  readonly advertise: {readonly host: string; readonly port: number | undefined} | undefined
  readonly isPortFixed: boolean
  readonly keyFile: string
  readonly keyring: Keyring
  readonly warn: (warning: Failure) => void
}

export function mtuFor({maxMtu, interfaces}: Setup): number {
  return Math.max(MIN_MTU, Math.min(maxMtu, ...interfaces.map(({mtu}) => mtu)))
}

export function parseGroup(text: string): Address {
  if (isAddress(text) && isGroup(text)) return text
  throw new MusterError('BAD_USAGE', `"${text}" is not a multicast address with a port.`, [
    `Write it like ${DEFAULT_GROUP}, or use --no-multicast.`,
  ])
}

function parseHostAndPort(text: string, what: string): string {
  const [, host, port = DEFAULT_PORT] = /^([\w.-]{1,253})(?::(\d+))?$/.exec(text) ?? []
  if (host && Number(port) >= 1 && Number(port) <= 65_535) return `${host}:${Number(port)}`
  throw new MusterError('BAD_USAGE', `"${text}" is not ${what}.`, [
    'Write a host name or IPv4 address, with :PORT if it is not 7421.',
  ])
}

export function parsePeer(text: string): string {
  return parseHostAndPort(text, 'a peer')
}

/** A name is resolved once, here. */
async function resolveAdvertised({
  advertise,
  interfaces = [],
}: ClusterOptions & ListenOptions): Promise<Setup['advertise']> {
  if (advertise === undefined) return undefined
  const refuse = (why: string, remedy: string): never => {
    throw new MusterError('BAD_USAGE', `Cannot advertise ${advertise}: ${why}.`, [remedy])
  }
  const given = parseHostAndPort(advertise.trim(), 'an address to advertise')
  if (interfaces.length !== 1) {
    refuse('it needs exactly one --interface', 'Name the one at which the mapped port arrives, such as eth0.')
  }
  const {address: host} = await lookup(hostOf(given), {family: 4}).catch(() =>
    refuse('the name does not resolve', 'Check its spelling and DNS, or give an IPv4 address.'),
  )
  const isMalformed = /^[\d.]+$/.test(hostOf(given)) && !isSubnet(hostOf(given))
  if (isMalformed || isLoopback(host) || isGroup(`${host}:1`) || /^(0|255)\./.test(host)) {
    refuse(
      `no other host can reach a member at ${isMalformed ? hostOf(given) : host}`,
      'Give the outer address of the port mapping.',
    )
  }
  return {host, port: advertise.includes(':') ? portOf(given) : undefined}
}

export async function resolveSetup(options: ClusterOptions & ListenOptions, kind: 'member' | 'client'): Promise<Setup> {
  const warn = options.onWarning ?? ((): void => {})
  const cluster = checkName('cluster', options.cluster ?? 'default')
  const multicast = options.multicast === false ? undefined : parseGroup(options.multicast ?? DEFAULT_GROUP)
  const peers = (options.peers ?? []).map(parsePeer)
  const {mtu = MAX_MTU} = options
  if (!Number.isInteger(mtu) || mtu < MIN_MTU || mtu > MAX_MTU) {
    throw new MusterError('BAD_USAGE', `An MTU of ${mtu} is out of range.`, [`Use ${MIN_MTU} to ${MAX_MTU}.`])
  }

  const search = {kind, neighbors: peers.map(hostOf), warn, signal: options.signal}
  const found = await findInterfaces(options.interfaces ?? [], search)
  const advertise = kind === 'member' ? await resolveAdvertised(options) : undefined
  const loopback = found.every(({candidates}) => candidates[0]!.loopback)
  const remote = peers.find((peer) => !/^(localhost|127(\.\d+){3})$/.test(hostOf(peer)))
  if (loopback && remote) {
    throw new MusterError('REMOTE_PEER_ON_LOOPBACK', `The peer ${remote} cannot be reached from loopback.`, [
      'Name the interface that leads there, such as --interface eth0.',
      'Make a key with `muster keygen`, and copy the same key file to every host.',
    ])
  }
  const keyFile = await findKeyFile(options.keyFile, loopback, warn)
  const keyring = new Keyring(cluster, await readKeys(keyFile, warn))
  const chosen: HostAddress[] = []
  for (const match of found) {
    const reaching = await firstToReach(match.candidates, {clusterConfig: {cluster, multicast, peers}, keyring})
    chosen.push(reaching ?? match.candidates[0]!)
    if (kind === 'member' && !loopback && match.candidates.length > 1) warn(choiceWarning(match, reaching))
  }
  const setup: Setup = {
    clusterConfig: {
      cluster,
      multicast,
      // Without multicast nothing else would lead to a member on this very host.
      get peers() {
        return [...new Set(multicast ? peers : [...peers, `${setup.interfaces[0]!.host}:${DEFAULT_PORT}`])]
      },
    },
    wanted: found.map(({wanted}) => wanted),
    interfaces: chosen.map(inspect),
    maxMtu: mtu,
    advertise,
    isPortFixed: Boolean(options.port) || advertise !== undefined,
    keyFile,
    keyring,
    warn,
  }
  return setup
}

function choiceWarning({wanted, candidates}: Match, reaching: HostAddress | undefined): Failure {
  const why = reaching ? 'which the cluster answers' : 'which is the likeliest to last'
  const all = candidates.map(({host}) => host).join(', ')
  return {
    code: 'SEVERAL_ADDRESSES',
    message: `Several addresses match ${wanted} (${all}). Using ${describeAddress(reaching ?? candidates[0]!)}, ${why}.`,
    suggestions: ['To choose for yourself, give --interface an address or a narrower CIDR.'],
  }
}
