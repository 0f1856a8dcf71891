import {readFileSync} from 'node:fs'
import {BlockList, isIPv4} from 'node:net'
import {networkInterfaces} from 'node:os'

import {MusterError} from '../../core/errors.js'

const ETHERNET_MTU = 1500

export interface Interface {
  readonly name: string
  readonly host: string
  readonly cidr: string
  readonly loopback: boolean
  readonly mtu: number
}

/** What Linux tells of the network; nothing elsewhere. */
export function kernelText(path: string): string {
  try {
    return readFileSync(path, 'utf8')
  } catch {
    return ''
  }
}

/** A test for hosts within an address or CIDR; undefined if `text` is neither. */
export function subnetTest(text: string): ((host: string) => boolean) | undefined {
  const [, host = '', bits = '32'] = /^([\d.]+)(?:\/(\d\d?))?$/.exec(text) ?? []
  if (!isIPv4(host) || Number(bits) > 32) return undefined
  const subnet = new BlockList()
  subnet.addSubnet(host, Number(bits))
  return (candidate) => subnet.check(candidate)
}

/** Undefined for an interface that exists but is not ready, which `os.networkInterfaces` leaves out. */
export function findInterface(wanted: string | undefined): Interface | undefined {
  const ready = Object.entries(networkInterfaces()).flatMap(([name, addresses = []]) =>
    addresses
      .filter(({family}) => family === 'IPv4')
      .map(({address, cidr, internal}) => ({name, host: address, cidr: cidr ?? address, loopback: internal})),
  )
  const within = subnetTest(wanted ?? '')
  const found = ready.find(({name, host, loopback}) => (wanted ? (within?.(host) ?? name === wanted) : loopback))
  if (found) return {...found, mtu: Number(kernelText(`/sys/class/net/${found.name}/mtu`)) || ETHERNET_MTU}

  const exists = within
    ? [...kernelText('/proc/net/fib_trie').matchAll(/([\d.]+)\n\s*\/32 host LOCAL/g)].some(([, host]) => within(host!))
    : [...kernelText('/proc/net/dev').matchAll(/^\s*(\S+):/gm)].some(([, name]) => name === (wanted ?? 'lo'))
  if (exists) return undefined
  throw new MusterError('UNKNOWN_INTERFACE', `No interface matches "${wanted ?? 'loopback'}".`, [
    `Give --interface a name, IPv4 address or CIDR of this host: ${ready.map(({name, cidr}) => `${name} (${cidr})`).join(', ')}.`,
  ])
}
