import {setTimeout as sleep} from 'node:timers/promises'

import {type Failure, MusterError} from '../core/errors.js'
import type {ClusterConfig} from '../core/io.js'
import {checkLimit} from '../core/limits.js'
import {checkName} from '../core/names.js'
import {type Address, DEFAULT_GROUP, DEFAULT_PORT, hostOf, isAddress, isGroup} from '../core/wire/address.js'
import {MAX_MTU, MIN_MTU} from '../core/wire/crypto/envelope.js'
import {Keyring} from '../core/wire/crypto/keyring.js'
import {findKeyFile, readKeys} from './fs/key-file.js'
import {findInterface, type Interface} from './net/interfaces.js'

const LINK_POLL_MS = 200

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

/** The options, checked and matched to this host. */
export interface Setup {
  readonly clusterConfig: ClusterConfig
  readonly interfaces: readonly Interface[]
  readonly mtu: number
  readonly keyFile: string
  readonly keyring: Keyring
  readonly warn: (warning: Failure) => void
}

export function parseGroup(text: string): Address {
  if (isAddress(text) && isGroup(text)) return text
  throw new MusterError('BAD_USAGE', `"${text}" is not a multicast address with a port.`, [
    `Write it like ${DEFAULT_GROUP}, or use --no-multicast.`,
  ])
}

export function parsePeer(text: string): string {
  const [, host, port = DEFAULT_PORT] = /^([\w.-]{1,253})(?::(\d+))?$/.exec(text) ?? []
  if (host && Number(port) >= 1 && Number(port) <= 65_535) return `${host}:${Number(port)}`
  throw new MusterError('BAD_USAGE', `"${text}" is not a peer.`, [
    'Write a host name or IPv4 address, with :PORT if it is not 7421.',
  ])
}

export async function resolveSetup(options: ClusterOptions, kind: 'member' | 'client'): Promise<Setup> {
  const warn = options.onWarning ?? ((): void => {})
  const cluster = checkName('cluster', options.cluster ?? 'default')
  const multicast = options.multicast === false ? undefined : parseGroup(options.multicast ?? DEFAULT_GROUP)
  const peers = (options.peers ?? []).map(parsePeer)
  const {mtu = MAX_MTU} = options
  if (!Number.isInteger(mtu) || mtu < MIN_MTU || mtu > MAX_MTU) {
    throw new MusterError('BAD_USAGE', `An MTU of ${mtu} is out of range.`, [`Use ${MIN_MTU} to ${MAX_MTU}.`])
  }

  const interfaces = await chooseInterfaces(options, kind, warn)
  const loopback = interfaces.every((chosen) => chosen.loopback)
  const remote = peers.find((peer) => !/^(localhost|127(\.\d+){3})$/.test(hostOf(peer)))
  if (loopback && remote) {
    throw new MusterError('REMOTE_PEER_ON_LOOPBACK', `The peer ${remote} cannot be reached from loopback.`, [
      'Name the interface that leads there, such as --interface eth0.',
      'Make a key with `muster keygen`, and copy the same key file to every host.',
    ])
  }
  // Without multicast nothing else would lead to a member on this very host.
  if (!multicast) peers.push(`${interfaces[0]!.host}:${DEFAULT_PORT}`)

  const keyFile = await findKeyFile(options.keyFile, loopback, warn)
  return {
    clusterConfig: {cluster, multicast, peers: [...new Set(peers)]},
    interfaces,
    mtu: Math.min(mtu, ...interfaces.map((chosen) => chosen.mtu)),
    keyFile,
    keyring: new Keyring(cluster, await readKeys(keyFile, warn)),
    warn,
  }
}

async function chooseInterfaces(
  {interfaces = [], signal}: ClusterOptions,
  kind: 'member' | 'client',
  warn: Setup['warn'],
): Promise<Interface[]> {
  checkLimit('adapters', interfaces.length, 'The number of interfaces', 'Name fewer with --interface.')
  const wanted = interfaces.length > 0 ? interfaces : [undefined]
  for (let warned = false; ; warned = true) {
    const found = wanted.map(findInterface)
    const ready = found.filter((candidate) => candidate !== undefined)
    if (kind === 'client' && ready.length > 0) return ready.slice(0, 1)
    if (ready.length === wanted.length) return [...new Map(ready.map((chosen) => [chosen.host, chosen])).values()]

    const problem = `Interface ${wanted[found.indexOf(undefined)] ?? 'lo'} has no link or no IPv4 address`
    const suggestions = ['Check its cable, and `ip address`.']
    if (kind === 'client') throw new MusterError('NO_LINK', `${problem}.`, suggestions)
    if (!warned) warn({code: 'NO_LINK', message: `${problem}; waiting for it.`, suggestions})
    await sleep(LINK_POLL_MS, undefined, {signal})
  }
}
