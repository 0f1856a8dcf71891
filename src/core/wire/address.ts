/** An IPv4 address and port, as `198.18.0.1:7421`. */
export type Address = string

export const DEFAULT_PORT = 7421
export const DEFAULT_GROUP: Address = '239.255.74.20:7420'

const OCTET = '(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)'
const ADDRESS = new RegExp(`^${OCTET}(?:\\.${OCTET}){3}:[1-9]\\d{0,4}$`)

export function isAddress(text: string): boolean {
  return ADDRESS.test(text) && portOf(text) <= 65_535
}

export function hostOf(address: Address): string {
  return address.slice(0, address.lastIndexOf(':'))
}

export function portOf(address: Address): number {
  return Number(address.slice(address.lastIndexOf(':') + 1))
}

export function isGroup(address: Address): boolean {
  const firstOctet = Number.parseInt(address, 10)
  return firstOctet >= 224 && firstOctet <= 239
}

/** The group `steps` above `base`, wrapping within its /16 so that it keeps the same scope. */
export function offsetGroup(base: Address, steps: number): Address {
  const [a, b, c = 0, d = 0] = hostOf(base).split('.').map(Number)
  const low = (c * 256 + d + steps) % 65_536
  return `${a}.${b}.${low >> 8}.${low & 255}:${portOf(base)}`
}

/** Carries announcements. Only brokers, the leader and passive observers join it. */
export function rosterGroup(clusterGroup: Address): Address {
  return offsetGroup(clusterGroup, 1)
}
