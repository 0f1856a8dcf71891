import * as v from 'valibot'

import type {Membership, Peer} from '../membership/api.js'
import {byName} from '../names.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Cancel} from '../node/timers.js'
import {newRecord, type RecordReplicator, type SharedRecord} from '../records/api.js'
import {
  type DrainRecord,
  drainRecord,
  type HostRecord,
  hostRecord,
  type InventoryListing,
} from '../wire/messages/host-fields.js'

export const HOST = 'host'
export const DRAIN_KIND = 'drain'

/** The wall clock may be set, so a long drain is looked at again this often. */
const DRAIN_REVIEW_MS = 10_000
const NO_INSTANCE = '0'.repeat(32)
const UNREADABLE: HostRecord = {tags: {}, topics: [], services: []}

type Described = Pick<Peer, 'name' | 'tags' | 'topics' | 'host'>

/** The record that a host's entry stands for. */
export function recordOf({name, tags, topics, host}: Described, version: number): SharedRecord {
  const value: HostRecord = {tags, topics, services: host?.services.map((service) => service.name) ?? []}
  return newRecord(HOST, name, version, value)
}

/** Every host that has served and is not retired, and which of them are drained. */
export class Inventory {
  private readonly listeners: ((now: number) => void)[] = []
  private drains = new Map<string, DrainRecord & {readonly id: string}>()
  private byTopic: Map<string, string[]> | undefined
  private cancelReview: Cancel | undefined

  constructor(
    private readonly endpoint: Endpoint,
    startMs: number,
    private readonly membership: Membership,
    private readonly replicator: RecordReplicator,
  ) {
    this.reviewDrains(startMs, false)
    membership.onChange((now, names) => this.learnFromView(now, names))
    replicator.onReady((now) => this.changed(now))
    replicator.onChange((now, records, isLive) => {
      this.byTopic = undefined
      if (records.some(({kind}) => kind === DRAIN_KIND)) this.reviewDrains(now, isLive)
      for (const {kind, key, id, value} of records) {
        if (isLive && kind === HOST && value === null) this.emit(now, 'retired', key, id)
      }
      this.changed(now)
    })
  }

  isReady(): boolean {
    return this.replicator.isReady
  }

  onChange(listener: (now: number) => void): void {
    this.listeners.push(listener)
  }

  has(name: string): boolean {
    return Boolean(this.replicator.records.get(HOST, name)?.value)
  }

  isRetired(name: string): boolean {
    return this.replicator.records.get(HOST, name)?.value === null
  }

  isDrained(name: string): boolean {
    return this.drains.has(name)
  }

  topics(): string[] {
    return [...this.index().keys()]
  }

  /** Present or not, and drained or not. */
  hostsOn(topic: string): readonly string[] {
    return this.index().get(topic) ?? []
  }

  drainedOn(topic: string): readonly string[] {
    return this.drains.size === 0 ? [] : this.hostsOn(topic).filter((name) => this.drains.has(name))
  }

  list(): InventoryListing {
    const wallMs = this.endpoint.environment.wallClock()
    const hosts = this.hosts().map((host) => {
      const drain = this.drains.get(host.name)
      const remainingMs = Math.max(0, Math.round((drain?.untilWallMs ?? 0) - wallMs))
      return {...host, drain: drain ? {remainingMs, reason: drain.reason} : null}
    })
    const retired = [...this.replicator.records.ofKind(HOST)].filter(({value}) => value === null)
    return {hosts, retired: retired.map(({key}) => key).sort()}
  }

  /** A host whose record cannot be read still counts. */
  private hosts(): (HostRecord & {readonly name: string})[] {
    return [...this.replicator.records.ofKind(HOST)]
      .filter(({value}) => value !== null)
      .map(({key, value}) => ({name: key, ...v.parse(v.fallback(hostRecord, UNREADABLE), value)}))
      .sort(byName)
  }

  private index(): Map<string, string[]> {
    if (this.byTopic) return this.byTopic
    const index = new Map<string, string[]>()
    for (const {name, topics} of this.hosts()) {
      for (const topic of topics) {
        if (!index.has(topic)) index.set(topic, [])
        index.get(topic)!.push(name)
      }
    }
    return (this.byTopic = index)
  }

  private learnFromView(now: number, names: readonly string[] | undefined): void {
    const {membership} = this
    const present = names?.map((name) => membership.member(name))
    const peers = present?.every(Boolean) ? (present as Peer[]) : [...membership.members(), ...membership.departed()]
    const records = peers.flatMap((peer) => {
      const version = peer.host?.recordVersion ?? 0
      const known = this.replicator.records.get(HOST, peer.name)?.version ?? 0
      return version > known ? [recordOf(peer, version)] : []
    })
    this.replicator.derive(now, records)
  }

  private reviewDrains(startMs: number, isLive: boolean): void {
    const wallMs = this.endpoint.environment.wallClock()
    const before = this.drains
    let nextMs = DRAIN_REVIEW_MS
    this.drains = new Map()
    for (const {key, id, value} of this.replicator.records.ofKind(DRAIN_KIND)) {
      if (!v.is(drainRecord, value) || value.untilWallMs <= wallMs) continue
      this.drains.set(key, {...value, id})
      nextMs = Math.min(nextMs, value.untilWallMs - wallMs)
    }
    if (isLive) {
      for (const [name, {id}] of this.drains) if (before.get(name)?.id !== id) this.emit(startMs, 'drained', name, id)
      for (const [name, {id}] of before) if (!this.drains.has(name)) this.emit(startMs, 'undrained', name, id)
    }
    this.cancelReview?.()
    if (this.drains.size === 0) return
    this.cancelReview = this.endpoint.timers.at(startMs + Math.max(1, nextMs), (now) => {
      const {size} = this.drains
      this.reviewDrains(now, true)
      if (this.drains.size !== size) this.changed(now)
    })
  }

  private emit(now: number, type: 'drained' | 'undrained' | 'retired', member: string, recordId: string): void {
    const {membership} = this
    const peer = membership.member(member) ?? membership.departed().find(({name}) => name === member)
    const {id} = newRecord(type, recordId, 0, null)
    this.endpoint.emit(now, {type, id, member, instance: peer?.instance ?? NO_INSTANCE})
  }

  private changed(now: number): void {
    for (const listener of this.listeners) listener(now)
  }
}
