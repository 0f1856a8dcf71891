// What the operating system tells of this host's network.
import {readFileSync} from 'node:fs'
import {endianness, networkInterfaces} from 'node:os'

import {deviceOf, type HostAddress, type Interface, type WantedInterface} from '../../core/network/interface-choice.js'
import type {HostNetwork} from '../../core/network/interface-tracker.js'
import {inSubnet, isLinkLocal, isSubnet} from '../../core/network/subnet.js'

const ETHERNET_MTU = 1500
const IFF_UP = 1

/** What Linux tells of the network; nothing elsewhere. */
export function kernelText(path: string): string {
  try {
    return readFileSync(path, 'utf8')
  } catch {
    return ''
  }
}

/** An alias has no attributes of its own. */
function attribute(name: string, file: string): number | undefined {
  return Number(kernelText(`/sys/class/net/${deviceOf(name)}/${file}`)) || undefined
}

export function inspect(address: HostAddress): Interface {
  return {...address, index: attribute(address.name, 'ifindex'), mtu: attribute(address.name, 'mtu') ?? ETHERNET_MTU}
}

/** `os.networkInterfaces` leaves out those without a link. */
export function readHostNetwork(): HostNetwork {
  const addresses = Object.entries(networkInterfaces()).flatMap(([name, all = []]) =>
    all
      .filter(({family}) => family === 'IPv4')
      .map(({address, cidr, internal}) => ({name, host: address, cidr: cidr ?? address, loopback: internal})),
  )
  return {addresses, inspect}
}

function deviceNames(): string[] {
  return [...kernelText('/proc/net/dev').matchAll(/^\s*(\S+):/gm)].map(([, name]) => name!)
}

/** Whether the host has it, though perhaps without a link. */
export function interfaceExists(wanted: WantedInterface): boolean {
  if (wanted === undefined || !isSubnet(wanted)) return deviceNames().includes(deviceOf(wanted ?? 'lo'))
  const locals = kernelText('/proc/net/fib_trie').matchAll(/([\d.]+)\n\s*\/32 host LOCAL/g)
  return [...locals].some(([, host]) => inSubnet(host!, wanted))
}

/** Whether some device is up without a proper address, as while DHCP is at work. A port of a bridge or bond never gets one. */
export function awaitsAddress({addresses}: HostNetwork): boolean {
  const served = new Set(addresses.filter(({host}) => !isLinkLocal(host)).map(({name}) => deviceOf(name)))
  const isUp = (name: string): boolean => ((attribute(name, 'flags') ?? 0) & IFF_UP) !== 0
  return deviceNames().some((name) => !served.has(name) && isUp(name) && !attribute(name, 'master/ifindex'))
}

/** The multicast groups that the kernel receives on a device; undefined if it does not tell. */
export function groupsOn({index}: Interface): string[] | undefined {
  const section = kernelText('/proc/net/igmp')
    .split(/^(?=\d)/m)
    .find((text) => Number.parseInt(text, 10) === index)
  if (!section) return undefined
  return [...section.matchAll(/^\t+(\w{8}) /gm)].map(([, hex]) => {
    const bytes = Buffer.from(hex!, 'hex')
    return (endianness() === 'LE' ? bytes.reverse() : bytes).join('.')
  })
}
