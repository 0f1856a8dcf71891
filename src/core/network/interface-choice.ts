// Which of this host's addresses an `--interface` means.
import {inSubnet, isLinkLocal, isLoopback, isSingleHost, isSubnet} from './subnet.js'

/** One address of this host, on an interface that has a link. */
export interface HostAddress {
  /** The interface, or an alias of it such as `eth0:1`. */
  readonly name: string
  readonly host: string
  readonly cidr: string
  readonly loopback: boolean
}

export interface Interface extends HostAddress {
  /** The kernel's number for the device, which outlasts a new name but not a deletion. Only Linux tells it. */
  readonly index: number | undefined
  readonly mtu: number
}

/** A name, address or CIDR; undefined for loopback. */
export type WantedInterface = string | undefined

export function deviceOf(name: string): string {
  return name.split(':')[0]!
}

export function matches(wanted: WantedInterface, {name, host, loopback}: HostAddress): boolean {
  if (wanted === undefined) return loopback && isLoopback(host)
  return isSubnet(wanted) ? inSubnet(host, wanted) : name === wanted || deviceOf(name) === wanted
}

/**
 * Best first: on a subnet with one of `neighbors`, then likeliest to last. Failover tools and load balancers put their
 * addresses on loopback, under a single-host mask or in an alias. Ties keep the kernel's order, which has primaries first.
 */
export function rank<T extends HostAddress>(addresses: readonly T[], neighbors: readonly string[]): T[] {
  const hosts = neighbors.filter(isSubnet)
  const drawbacks = ({name, host, cidr, loopback}: HostAddress): boolean[] => [
    !hosts.some((neighbor) => inSubnet(neighbor, cidr)),
    isLinkLocal(host),
    loopback && !isLoopback(host),
    isSingleHost(cidr),
    name !== deviceOf(name),
  ]
  const penalty = (address: HostAddress): number => drawbacks(address).reduce((sum, has) => 2 * sum + Number(has), 0)
  return addresses.toSorted((a, b) => penalty(a) - penalty(b))
}

/** The first address on each subnet. Whatever reaches the cluster, one of these does. */
export function onePerSubnet<T extends HostAddress>(ranked: readonly T[]): T[] {
  return ranked.filter(({host}, place) => !ranked.slice(0, place).some(({cidr}) => inSubnet(host, cidr)))
}

export function describeAddress({name, host}: HostAddress): string {
  return `${host} on ${name}`
}
