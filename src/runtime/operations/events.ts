import {setTimeout as sleep} from 'node:timers/promises'

import {MusterError} from '../../core/errors.js'
import type {ObservedEvent} from '../../core/events.js'
import {LIMITS} from '../../core/limits.js'
import {RecentMap} from '../../core/util/recent-map.js'
import type {MemberList} from '../../core/wire/messages/agent.js'
import {type Client, withClient} from '../client.js'
import {type ClusterEvent, toClusterEvent} from '../event-record.js'
import {monotonicMs} from '../net/driver.js'
import type {ClusterOptions} from '../setup.js'
import {askMemberList, orFailure, type Present} from './member-list.js'
import {watch} from './watch.js'

const RETRY_MS = 100
const BROKER_POLL_MS = 1000
/** A member that takes over as the source may have seen an event a little before the last one fell silent. */
const OVERLAP_MS = 1000

export interface EventsOptions extends ClusterOptions {
  /** How far back to go; by default, as far as the members remember. */
  readonly sinceMs?: number
  readonly types?: readonly ClusterEvent['type'][]
  /** Only events about this member. */
  readonly member?: string
}

export interface FollowOptions extends EventsOptions {
  readonly onEvent: (event: ClusterEvent) => void
  /** The member whose events are being followed, or null while nobody answers. */
  readonly onSource?: (member: string | null) => void
}

/** Only the broker sees every topic, and only a member that was there throughout has seen all of the ring. */
interface Feed {
  readonly carriesTopics: boolean
  candidates(memberList: MemberList): Present[]
}

const RING: Feed = {
  carriesTopics: false,
  candidates: ({members}) => members.filter(({state}) => state === 'alive').sort((a, b) => b.agoMs - a.agoMs),
}
const TOPICS: Feed = {
  carriesTopics: true,
  candidates: ({members, broker}) => members.filter(({name, state}) => name === broker && state === 'alive'),
}

/** Recent events, oldest first. */
export function events(options: EventsOptions = {}): Promise<ClusterEvent[]> {
  return withClient(options, async (client) => (await readHistory(client, options)).map(toClusterEvent))
}

/** Gives the recent events, then each new one, until `signal` aborts. When its source goes it moves to another. */
export async function followEvents(options: FollowOptions): Promise<void> {
  const seen = new RecentMap<string, true>(Infinity, 2 * LIMITS.eventHistory)
  const deliver = (observedEvent: ObservedEvent): void => {
    if (seen.get(0, observedEvent.id)) return
    seen.set(0, observedEvent.id, true)
    options.onEvent(toClusterEvent(observedEvent))
  }
  try {
    await withClient(options, async (client) => {
      const startMs = monotonicMs()
      for (const observedEvent of await readHistory(client, options)) deliver(observedEvent)
      await Promise.all([RING, TOPICS].map((feed) => follow(client, feed, startMs, options, deliver)))
    })
  } catch (error) {
    if (!options.signal?.aborted) throw error
  }
}

function isWanted(observedEvent: ObservedEvent, feed: Feed, {types, member}: EventsOptions): boolean {
  return (
    'topic' in observedEvent === feed.carriesTopics &&
    (types?.includes(observedEvent.type) ?? true) &&
    (member ?? observedEvent.member) === observedEvent.member
  )
}

async function readHistory(client: Client, options: EventsOptions): Promise<ObservedEvent[]> {
  const memberList = await askMemberList(client)
  const question = {sinceMs: options.sinceMs ?? null, follow: false}
  const read = async (feed: Feed): Promise<ObservedEvent[]> => {
    const history: ObservedEvent[] = []
    const [eldest] = feed.candidates(memberList)
    if (!eldest) return history
    const keep = (batch: {events: readonly ObservedEvent[]}): boolean => {
      history.push(...batch.events.filter((observedEvent) => isWanted(observedEvent, feed, options)))
      return false
    }
    const failure = await orFailure(watch(client, eldest.address, question, keep))
    if (!(failure instanceof MusterError)) return history
    if (feed === RING)
      await watch(client, memberList.members.find(({name}) => name === memberList.from)!.address, question, keep)
    else options.onWarning?.({...failure.toJSON(), message: `Topic events are left out: ${failure.message}`})
    return history
  }
  const [ring, topics] = await Promise.all([read(RING), read(TOPICS)])
  return interleave(ring, topics)
}

/** By time, but each list keeps its own order, which a step of the wall clock cannot change. */
function interleave(first: readonly ObservedEvent[], second: readonly ObservedEvent[]): ObservedEvent[] {
  const merged: ObservedEvent[] = []
  let taken = 0
  for (const observedEvent of first) {
    while (taken < second.length && second[taken]!.wallMs < observedEvent.wallMs) merged.push(second[taken++]!)
    merged.push(observedEvent)
  }
  return [...merged, ...second.slice(taken)]
}

async function follow(
  client: Client,
  feed: Feed,
  startMs: number,
  options: FollowOptions,
  deliver: (observedEvent: ObservedEvent) => void,
): Promise<never> {
  const floorMs = startMs - (options.sinceMs ?? Infinity)
  let heardAtMs = startMs
  let lost: string | undefined
  let source: string | null | undefined
  const setSource = (name: string | null): void => {
    if (feed === RING && name !== source) options.onSource?.((source = name))
  }
  for (;;) {
    const memberList = await orFailure(askMemberList(client))
    const candidates = memberList instanceof MusterError ? [] : feed.candidates(memberList)
    const chosen = candidates.find(({instance}) => instance !== lost) ?? candidates[0]
    if (chosen) {
      const sinceMs = monotonicMs() - Math.max(floorMs, heardAtMs - OVERLAP_MS)
      await orFailure(
        watch(client, chosen.address, {sinceMs, follow: true}, (batch, now) => {
          heardAtMs = now
          setSource(chosen.name)
          for (const observedEvent of batch.events) if (isWanted(observedEvent, feed, options)) deliver(observedEvent)
          return feed === RING || batch.fromActiveBroker
        }),
      )
      lost = chosen.instance
    } else {
      setSource(null)
    }
    await sleep(chosen || feed === RING ? RETRY_MS : BROKER_POLL_MS, undefined, {signal: options.signal})
  }
}
