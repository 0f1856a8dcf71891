import {MusterError} from '../errors.js'
import type {ObservedEvent} from '../events.js'
import {LIMITS} from '../limits.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Done} from '../node/rpc.js'
import {BoundedMap} from '../util/bounded-map.js'
import {andThen, askMemberList} from './ask.js'
import {type EventsQuery, type Feed, isWanted, RING_FEED, TOPIC_FEED, warnIfYoung} from './event-feeds.js'
import type {Present} from './member-list.js'
import {readEvents} from './read-events.js'
import {type BatchListener, watch} from './watch.js'

const RETRY_MS = 100
const BROKER_POLL_MS = 1000
/** A member that takes over as the source may have seen an event a little before the last one fell silent. */
const OVERLAP_MS = 1000

export interface FollowQuery extends EventsQuery {
  readonly onEvent: (event: ObservedEvent) => void
  /** The member whose events are being followed, or null while nobody answers. */
  readonly onSource?: (member: string | null) => void
}

/** Gives the recent events, then each new one once, for as long as the endpoint runs. Fails only at the start. */
export function followEvents(endpoint: Endpoint, startMs: number, query: FollowQuery, fail: Done<never>): void {
  const seen = new BoundedMap<string, true>(2 * LIMITS.eventHistory)
  const onEvent = (event: ObservedEvent): void => {
    if (seen.has(event.id)) return
    seen.set(event.id, true)
    query.onEvent(event)
  }
  const goLive = (now: number, history: ObservedEvent[]): void => {
    history.forEach(onEvent)
    for (const feed of [RING_FEED, TOPIC_FEED])
      new Follower(endpoint, startMs, feed, {...query, onEvent}).findSource(now)
  }
  readEvents(endpoint, startMs, query, andThen(fail, goLive))
}

/** Follows one feed, and moves to another source whenever its own goes. */
class Follower {
  private readonly floorMs: number
  private heardAtMs: number
  private lostInstance: string | undefined
  private sourceName: string | null | undefined

  constructor(
    private readonly endpoint: Endpoint,
    startMs: number,
    private readonly feed: Feed,
    private readonly query: FollowQuery,
  ) {
    this.floorMs = startMs - (query.sinceMs ?? Infinity)
    this.heardAtMs = startMs
  }

  findSource(startMs: number): void {
    askMemberList(this.endpoint, startMs, null, (now, memberList) => {
      const sources = memberList instanceof MusterError ? [] : this.feed.sources(memberList)
      const source = sources.find(({instance}) => instance !== this.lostInstance) ?? sources[0]
      if (source) return this.follow(now, source)
      this.announce(null)
      this.retryAt(now + (this.feed.carriesTopics ? BROKER_POLL_MS : RETRY_MS))
    })
  }

  private follow(now: number, source: Present): void {
    const {feed, query} = this
    const sinceMs = now - Math.max(this.floorMs, this.heardAtMs - OVERLAP_MS)
    let unwatchedMs = this.lostInstance === undefined ? 0 : now - this.heardAtMs
    const onBatch: BatchListener = ({events, fromActiveBroker}, at) => {
      warnIfYoung(query, feed, source, unwatchedMs)
      unwatchedMs = 0
      this.heardAtMs = at
      this.announce(source.name)
      for (const event of events) if (isWanted(event, feed, query)) query.onEvent(event)
      return !feed.carriesTopics || fromActiveBroker
    }
    watch(this.endpoint, now, {to: source.address, question: {sinceMs, follow: true}, onBatch}, (at) => {
      this.lostInstance = source.instance
      this.retryAt(at + RETRY_MS)
    })
  }

  private retryAt(atMs: number): void {
    this.endpoint.timers.at(atMs, (now) => this.findSource(now))
  }

  private announce(name: string | null): void {
    if (this.feed.carriesTopics || name === this.sourceName) return
    this.sourceName = name
    this.query.onSource?.(name)
  }
}
