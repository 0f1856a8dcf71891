import {isAddress} from '../wire/address.js'

const HOST_BITS = 32

function asNumber(host: string): number {
  return host.split('.').reduce((number, octet) => number * 256 + Number(octet), 0)
}

/** Whether `text` is a host's address, alone or with a prefix length. */
export function isSubnet(text: string): boolean {
  const [, host = '', bits = HOST_BITS] = /^([^/]+)(?:\/(\d\d?))?$/.exec(text) ?? []
  return isAddress(`${host}:1`) && Number(bits) <= HOST_BITS
}

/** An address without a prefix length holds itself alone. */
export function inSubnet(host: string, subnet: string): boolean {
  const [base = '', bits = HOST_BITS] = subnet.split('/')
  const size = 2 ** (HOST_BITS - Number(bits))
  return Math.floor(asNumber(host) / size) === Math.floor(asNumber(base) / size)
}

export function isSingleHost(subnet: string): boolean {
  return Number(subnet.split('/')[1] ?? HOST_BITS) === HOST_BITS
}

/** What a host gives itself while DHCP does not answer. */
export function isLinkLocal(host: string): boolean {
  return inSubnet(host, '169.254.0.0/16')
}

export function isLoopback(host: string): boolean {
  return host.startsWith('127.')
}
