import {type Address, DEFAULT_PORT, hostOf, portOf} from '../core/wire/address.js'
import type {Instance} from '../core/wire/fields.js'
import type {Message} from '../core/wire/message.js'
import {Clock, seededRandom} from './clock.js'
import {type Conditions, Links} from './links.js'
import {type Build, type ProcessSpec, SimProcess} from './process.js'
import type {Run} from './run.js'
import {Transcript, type TranscriptEntry} from './transcript.js'

export interface WorldOptions extends Partial<Conditions> {
  readonly seed: number
  /** False skips the sealing, for speed: receivers then share one decoded body, and duplicates reach the engines. */
  readonly sealed?: boolean
}

/** Simulated hosts on a seeded network, running the same roles as real sockets do. */
export class World {
  readonly clock = new Clock()
  readonly random: () => number
  readonly links: Links
  readonly sealed: boolean
  /** Host names, for `--peer`. */
  readonly dns = new Map<string, string>()

  private readonly networksByHost = new Map<string, number>()
  private readonly runs = new Map<Address, Run>()
  private readonly names = new Map<Address, string>()
  private readonly groups = new Map<Address, Set<Run>>()
  private transcript: Transcript | undefined

  constructor({seed, sealed = true, ...conditions}: WorldOptions) {
    this.random = seededRandom(seed)
    this.links = new Links(this.random, conditions)
    this.sealed = sealed
  }

  get now(): number {
    return this.clock.now
  }

  spawn<Role>(spec: ProcessSpec, build: Build<Role>): SimProcess<Role> {
    return new SimProcess(this, spec, build)
  }

  runFor(durationMs: number): void {
    const endMs = this.now + durationMs
    while (this.clock.step(endMs));
  }

  /** Checks after every action, or only every `everyMs` for a costly condition. False if time ran out first. */
  runUntil(condition: () => boolean, withinMs: number, everyMs = 0): boolean {
    const endMs = this.now + withinMs
    while (!condition()) {
      if (everyMs > 0 && this.now < endMs) this.runFor(Math.min(everyMs, endMs - this.now))
      else if (!this.clock.step(endMs)) return false
    }
    return true
  }

  /** Starts a new transcript. */
  record(): Transcript {
    return (this.transcript = new Transcript(this.now))
  }

  /** A new host address. A process's Nth adapter belongs on network N. */
  newHost(network = 0): string {
    const number = this.networksByHost.size + 1
    const host = `198.${18 + network}.${number >> 8}.${number & 255}`
    this.networksByHost.set(host, network)
    return host
  }

  newInstance(): Instance {
    const word = (): string => (2 ** 32 + Math.floor(this.random() * 2 ** 32)).toString(16).slice(1)
    return word() + word() + word() + word()
  }

  hasHost(host: string): boolean {
    return this.networksByHost.has(host)
  }

  networkOf(host: string): number {
    return this.networksByHost.get(host) ?? 0
  }

  resolve(peer: string): Address[] {
    const host = this.dns.get(hostOf(peer)) ?? hostOf(peer)
    return this.hasHost(host) ? [`${host}:${portOf(peer)}`] : []
  }

  freePort(host: string): number {
    let port = DEFAULT_PORT
    while (this.runs.has(`${host}:${port}`)) port++
    return port
  }

  bind(address: Address, run: Run): void {
    if (this.runs.has(address)) throw new Error(`${address} is taken`)
    this.runs.set(address, run)
    this.names.set(address, run.name)
  }

  unbind(address: Address): void {
    this.runs.delete(address)
  }

  runAt(address: Address): Run | undefined {
    return this.runs.get(address)
  }

  /** Whoever had the address last. */
  nameAt(address: Address): string {
    return this.names.get(address) ?? address
  }

  listenersOf(group: Address): Set<Run> {
    const listeners = this.groups.get(group) ?? new Set()
    this.groups.set(group, listeners)
    return listeners
  }

  note(from: string, to: string, via: TranscriptEntry['via'], message: Message): void {
    this.transcript?.entries.push({atMs: this.now, from, to, via, message})
  }
}
