// The socket calls that Node does not offer, reached through koffi, which is an optional dependency.
import {createRequire} from 'node:module'

const NI_NUMERICHOST = 1
const NI_NUMERICSERV = 2

type CFunction = (...values: unknown[]) => number

interface Koffi {
  load(path: null): {func(prototype: string): CFunction}
  address(buffer: Buffer): bigint
  sizeof(type: string): number
}

export interface Libc extends Record<
  'getsockname' | 'getnameinfo' | 'getsockopt' | 'setsockopt' | 'recvmmsg',
  CFunction
> {
  readonly pointerBytes: number
  addressOf(buffer: Buffer): bigint
}

export interface SocketAddress {
  readonly address: string
  readonly port: number
}

let loaded: Libc | string | undefined

/** The functions, or why there are none. The first call loads them. */
export function loadLibc(): Libc | string {
  return (loaded ??= load())
}

function load(): Libc | string {
  if (process.env.MUSTER_OFFLOAD === 'off') return 'MUSTER_OFFLOAD is off'
  if (process.platform !== 'linux') return 'it needs Linux'
  try {
    const koffi = createRequire(import.meta.url)('koffi') as Koffi
    // The process itself, so that glibc and musl both serve.
    const self = koffi.load(null)
    return {
      pointerBytes: koffi.sizeof('void *'),
      addressOf: (buffer) => koffi.address(buffer),
      getsockname: self.func('int getsockname(int, void *, void *)'),
      getnameinfo: self.func('int getnameinfo(void *, uint32_t, void *, uint32_t, void *, uint32_t, int)'),
      getsockopt: self.func('int getsockopt(int, int, int, void *, void *)'),
      setsockopt: self.func('int setsockopt(int, int, int, void *, uint32_t)'),
      recvmmsg: self.func('int recvmmsg(int, void *, uint32_t, int, void *)'),
    }
  } catch {
    return 'the optional package koffi is not installed, or does not load'
  }
}

/** Reads a `struct sockaddr` of any family, as Node would name it. */
export function decodeAddress({getnameinfo}: Libc, sockaddr: Buffer): SocketAddress | undefined {
  const [host, port] = [Buffer.alloc(128), Buffer.alloc(8)]
  const flags = NI_NUMERICHOST | NI_NUMERICSERV
  if (getnameinfo(sockaddr, sockaddr.length, host, host.length, port, port.length, flags) !== 0) return undefined
  const textOf = (bytes: Buffer): string => bytes.toString('latin1', 0, bytes.indexOf(0))
  return {address: textOf(host), port: Number(textOf(port))}
}
