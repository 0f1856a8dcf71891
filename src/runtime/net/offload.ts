// Linux can cut one send into many datagrams (UDP_SEGMENT) and join them again on receipt (UDP_GRO), which saves a
// system call for each. Node cannot set either option, so koffi, an optional dependency, calls the C library.
import type {Socket} from 'node:dgram'
import {readdirSync} from 'node:fs'
import {createRequire} from 'node:module'

// From <linux/udp.h> and <netdb.h>. They are the same on every architecture.
const SOL_UDP = 17
const UDP_SEGMENT = 103
const UDP_GRO = 104
const NI_NUMERICHOST = 1
const NI_NUMERICSERV = 2
const SOCKADDR_BYTES = 128
const INT_BYTES = 4

/** Loading koffi takes some milliseconds and mebibytes, which fewer slices than this do not repay. */
export const SLICES_BEFORE_OFFLOAD = 64

type CFunction = (...values: unknown[]) => number
type Libc = Record<'getsockname' | 'getnameinfo' | 'getsockopt' | 'setsockopt', CFunction>

let loaded: Libc | string | undefined

/** The functions, or why there are none. */
function loadLibc(): Libc | string {
  if (process.env.MUSTER_OFFLOAD === 'off') return 'MUSTER_OFFLOAD is off'
  if (process.platform !== 'linux') return 'it needs Linux'
  try {
    const koffi = createRequire(import.meta.url)('koffi') as {load(path: null): {func(prototype: string): CFunction}}
    // The process itself, so that glibc and musl both serve.
    const self = koffi.load(null)
    return {
      getsockname: self.func('int getsockname(int, void *, void *)'),
      getnameinfo: self.func('int getnameinfo(void *, uint32_t, void *, uint32_t, void *, uint32_t, int)'),
      getsockopt: self.func('int getsockopt(int, int, int, void *, void *)'),
      setsockopt: self.func('int setsockopt(int, int, int, void *, uint32_t)'),
    }
  } catch {
    return 'the optional package koffi is not installed, or does not load'
  }
}

function localNameOf(libc: Libc, fd: number): string | undefined {
  const [address, host, port] = [Buffer.alloc(SOCKADDR_BYTES), Buffer.alloc(128), Buffer.alloc(8)]
  const length = Uint32Array.of(address.length)
  if (libc.getsockname(fd, address, length) !== 0) return undefined
  const flags = NI_NUMERICHOST | NI_NUMERICSERV
  if (libc.getnameinfo(address, length[0], host, host.length, port, port.length, flags) !== 0) return undefined
  return [host, port].map((text) => text.toString('latin1', 0, text.indexOf(0))).join(' ')
}

function openDescriptors(): number[] {
  try {
    return readdirSync('/proc/self/fd').map(Number)
  } catch {
    return []
  }
}

/** The two options of one bound socket. Use it only while that is open, since descriptors are used again. */
export class Offload {
  private constructor(
    private readonly libc: Libc,
    private readonly descriptors: readonly number[],
  ) {}

  /**
   * Returns the reason if there is no offload. Node has no public way to a socket's descriptor, so it is found by its
   * address. Members in one process share a group's address, and all of them can take joined datagrams.
   */
  static of(socket: Socket): Offload | string {
    const libc = (loaded ??= loadLibc())
    if (typeof libc === 'string') return libc
    const {address, port} = socket.address()
    // Fails for all but a UDP socket, and for those too before Linux 5.12.
    const hasOptions = (fd: number): boolean =>
      libc.getsockopt(fd, SOL_UDP, UDP_GRO, new Int32Array(1), Uint32Array.of(INT_BYTES)) === 0
    const found = openDescriptors().filter((fd) => hasOptions(fd) && localNameOf(libc, fd) === `${address} ${port}`)
    return found.length > 0 ? new Offload(libc, found) : 'the kernel does not offer it, or /proc is not mounted'
  }

  /** From now on a larger send leaves as datagrams of this size. Zero turns that off. False if the kernel refuses. */
  segmentAt(bytes: number): boolean {
    return this.set(UDP_SEGMENT, bytes)
  }

  /** From now on one `message` may bring several datagrams of one sender. */
  joinOnReceipt(): void {
    this.set(UDP_GRO, 1)
  }

  private set(option: number, value: number): boolean {
    return this.descriptors.every(
      (fd) => this.libc.setsockopt(fd, SOL_UDP, option, Int32Array.of(value), INT_BYTES) === 0,
    )
  }
}
