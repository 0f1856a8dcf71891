import {lookup} from 'node:dns'

import type {Counters} from '../../core/counters.js'
import type {Adapter, Network, Stream, StreamListener, TcpProbeResult} from '../../core/io.js'
import {type Address, hostOf, portOf} from '../../core/wire/address.js'
import {bodyBytesFor} from '../../core/wire/crypto/envelope.js'
import type {Instance} from '../../core/wire/fields.js'
import type {MessageType} from '../../core/wire/message.js'
import type {Setup} from '../setup.js'
import {Datagrams} from './datagrams.js'
import type {Driver} from './driver.js'
import {closePort, type Port} from './ports.js'
import {Router} from './router.js'
import {Streams} from './streams.js'

type Resolved = (now: number, addresses: readonly Address[]) => void

/** Core's network, over real sockets. */
export class SocketNetwork implements Network {
  readonly adapters: readonly Adapter[]
  readonly maxBodyBytes: number
  readonly datagrams: Datagrams
  readonly streams: Streams
  /** One lookup for each name at a time: a dead resolver would otherwise fill the thread pool. */
  private readonly lookups = new Map<string, Resolved[]>()

  constructor(
    setup: Setup,
    instance: Instance,
    private readonly ports: readonly Port[],
    private readonly driver: Driver,
    counters: Counters,
  ) {
    const router = new Router(setup.interfaces)
    const sockets = ports.map(({udp}) => udp)
    this.adapters = setup.interfaces.map(({name, host}) => ({name, address: `${host}:${sockets[0]!.address().port}`}))
    this.maxBodyBytes = bodyBytesFor(setup.mtu)
    this.datagrams = new Datagrams({setup, instance, counters, driver, router}, sockets)
    this.streams = new Streams(setup.keyring, driver, router, counters)
    for (const {tcp} of ports) {
      tcp?.on('connection', (socket) => this.streams.welcome(socket))
      tcp?.on('error', ({message}) => {
        const suggestions = ['Raise the limit on open files (ulimit -n).']
        setup.warn({code: 'ACCEPT_FAILED', message: `Cannot accept a connection: ${message}.`, suggestions})
      })
    }
  }

  send<T>(to: Address, type: MessageType<T>, body: T, adapter = 0): void {
    this.datagrams.send(to, type, body, adapter)
  }

  backlogBytes(): number {
    return this.datagrams.backlogBytes()
  }

  join(group: Address): void {
    this.datagrams.join(group)
  }

  leave(group: Address): void {
    this.datagrams.leave(group)
  }

  connect(to: Address, listener: StreamListener): Stream {
    return this.streams.connect(to, listener)
  }

  tcpProbe(to: Address, timeoutMs: number, done: (now: number, result: TcpProbeResult) => void): void {
    this.streams.knock(to, timeoutMs, done)
  }

  resolve(peer: string, done: Resolved): void {
    const waiting = this.lookups.get(peer)
    if (waiting) return void waiting.push(done)
    const callers = [done]
    this.lookups.set(peer, callers)
    lookup(hostOf(peer), {family: 4, all: true}, (error, found) => {
      this.lookups.delete(peer)
      const addresses = error ? [] : found.map(({address}) => `${address}:${portOf(peer)}`)
      for (const caller of callers) this.driver.input((now) => caller(now, addresses))
    })
  }

  close(): void {
    this.datagrams.close()
    this.streams.close()
    this.ports.forEach(closePort)
  }
}
