import type {RemoteInfo, Socket} from 'node:dgram'

import type {Counters, Counts} from '../../core/counters.js'
import {type Address, hostOf, isGroup, portOf} from '../../core/wire/address.js'
import {WIRE_COUNTERS} from '../../core/wire/counters.js'
import {type Arrival, DatagramGate} from '../../core/wire/crypto/datagram-gate.js'
import type {Instance} from '../../core/wire/fields.js'
import type {MessageType} from '../../core/wire/message.js'
import type {Setup} from '../setup.js'
import {type Driver, monotonicMs} from './driver.js'
import {createUdpSocket} from './ports.js'
import type {Router} from './router.js'

export const WANTED_RECEIVE_BUFFER_BYTES = 4 * 1024 * 1024
const MULTICAST_TTL = 8
const MAX_BACKLOG_BYTES = 4 * 1024 * 1024
/** Send errors closer together than this are one outage, and get one warning. */
const OUTAGE_GAP_MS = 60_000

export interface DatagramContext {
  readonly setup: Setup
  readonly instance: Instance
  readonly counters: Counters
  readonly driver: Driver
  readonly router: Router
}

/** The UDP side of one run: a private socket on each interface, and one socket for each group. */
export class Datagrams {
  private readonly gate: DatagramGate
  private readonly wire: Counts<typeof WIRE_COUNTERS>
  private readonly groups = new Map<Address, {socket: Socket; joins: number}>()
  private readonly bulkSockets = new Map<number, Socket>()
  private readonly ownAddresses = new Set<Address>()
  private lastSendErrorMs = -Infinity
  private backlogged = false

  constructor(
    private readonly context: DatagramContext,
    private readonly sockets: readonly Socket[],
  ) {
    this.gate = new DatagramGate(context.setup.keyring, context.instance, context.counters)
    this.wire = context.counters.of(WIRE_COUNTERS)
    for (const [adapter, socket] of sockets.entries()) {
      this.prepareToSend(socket, adapter)
      socket.setRecvBufferSize(WANTED_RECEIVE_BUFFER_BYTES)
      this.listen(socket, undefined, () => adapter)
    }
  }

  /** As the kernel granted it. Linux reports twice what was asked, the other half being for its bookkeeping. */
  receiveBufferBytes(): number {
    return this.sockets[0]!.getRecvBufferSize()
  }

  send<T>(to: Address, type: MessageType<T>, body: T, adapter: number): void {
    const socket = type.bulk ? this.bulkSocket(adapter) : this.sockets[adapter]
    if (!socket || (isGroup(to) && !this.context.setup.clusterConfig.multicast)) return
    if (socket.getSendQueueSize() > MAX_BACKLOG_BYTES) return void this.wire.sendErrors++
    socket.send(this.gate.seal(monotonicMs(), to, type.code, type.encode(body)), portOf(to), hostOf(to), this.sent)
  }

  backlogBytes(): number {
    let bytes = 0
    for (const socket of this.bulkSockets.values()) bytes += socket.getSendQueueSize()
    this.backlogged ||= bytes > 0
    return bytes
  }

  join(group: Address): void {
    const joined = this.groups.get(group)
    if (joined) return void joined.joins++
    const {setup, router} = this.context
    const socket = createUdpSocket(true)
    const complain = (error: unknown): void =>
      setup.warn({
        code: 'CANNOT_JOIN_GROUP',
        message: `Cannot join the multicast group ${group}: ${(error as Error).message}.`,
        suggestions: ['Choose another address or port with --multicast, or use --no-multicast with --peer.'],
      })
    this.groups.set(group, {socket, joins: 1})
    socket.on('error', complain)
    // The kernel hands over a group's packets from every interface on which any process has joined it.
    this.listen(socket, group, (host) => router.adapterFor(host))
    // Bound to the group's address: on the wildcard it would hear every group on this port.
    socket.bind({address: hostOf(group), port: portOf(group), exclusive: true}, () => {
      try {
        socket.setRecvBufferSize(WANTED_RECEIVE_BUFFER_BYTES)
        for (const {host} of setup.interfaces) socket.addMembership(hostOf(group), host)
      } catch (error) {
        complain(error)
      }
    })
  }

  leave(group: Address): void {
    const joined = this.groups.get(group)
    if (!joined || --joined.joins > 0) return
    this.groups.delete(group)
    joined.socket.close()
  }

  /** Closes the sockets opened here; the private ones belong to the caller. */
  close(): void {
    for (const {socket} of this.groups.values()) socket.close()
    for (const socket of this.bulkSockets.values()) socket.close()
    this.groups.clear()
    this.bulkSockets.clear()
  }

  /** Bulk data has a send buffer of its own, so that a heartbeat never waits behind it for room. */
  private bulkSocket(adapter: number): Socket {
    const existing = this.bulkSockets.get(adapter)
    if (existing) return existing
    const socket = createUdpSocket()
    this.bulkSockets.set(adapter, socket)
    const address = this.context.setup.interfaces[adapter]?.host
    return socket.bind({address, port: 0, exclusive: true}, () => this.prepareToSend(socket, adapter))
  }

  private prepareToSend(socket: Socket, adapter: number): void {
    const {host, loopback} = this.context.setup.interfaces[adapter]!
    socket.on('error', this.sent)
    socket.setMulticastInterface(host)
    socket.setMulticastTTL(loopback ? 0 : MULTICAST_TTL)
    this.ownAddresses.add(`${host}:${socket.address().port}`)
  }

  /** A burst is read first and opened afterwards: each of the two loops then stays in the processor's caches. */
  private listen(socket: Socket, group: Address | undefined, adapterFor: (host: string) => number | undefined): void {
    const {driver} = this.context
    let burst: [Buffer, RemoteInfo][] = []
    const open = (now: number): void => {
      let last: RemoteInfo | undefined
      let arrival: Arrival | undefined
      for (const [packet, remote] of burst) {
        if (remote.port !== last?.port || remote.address !== last.address) {
          const [address, adapter] = [`${remote.address}:${remote.port}`, adapterFor(remote.address)]
          // Port 0 cannot be answered: `send` would throw.
          const isIgnored = adapter === undefined || remote.port === 0 || this.ownAddresses.has(address)
          arrival = isIgnored ? undefined : {address, adapter, group}
          last = remote
        }
        const notice = arrival && this.gate.receive(now, packet, arrival, driver.target)
        if (notice) this.sockets[arrival!.adapter]?.send(notice, remote.port, remote.address, this.sent)
      }
      burst = []
    }
    socket.on('message', (packet, remote) => burst.push([packet, remote]) === 1 && driver.inputSoon(open))
  }

  private readonly sent = (error: NodeJS.ErrnoException | null): void => {
    if (this.backlogged && this.backlogBytes() === 0) {
      this.backlogged = false
      this.context.driver.wake()
    }
    if (!error || error.code === 'ECANCELED') return
    this.wire.sendErrors++
    const now = monotonicMs()
    if (now - this.lastSendErrorMs > OUTAGE_GAP_MS) {
      this.context.setup.warn({
        code: 'SEND_FAILED',
        message: `Sending fails (${error.message}); muster keeps trying.`,
        suggestions: ["Check the interface's link and routes, and this host's firewall."],
      })
    }
    this.lastSendErrorMs = now
  }
}
