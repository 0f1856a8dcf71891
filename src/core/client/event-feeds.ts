import type {Failure} from '../errors.js'
import type {ObservedEvent} from '../events.js'
import {keepsRecords} from '../records/api.js'
import {formatDuration} from '../util/words.js'
import type {MemberList} from '../wire/messages/agent.js'
import type {Present} from './member-list.js'
import {hasHosts} from './verdicts/hosts.js'

export interface EventsQuery {
  /** How far back to go; by default, as far as the members remember. */
  readonly sinceMs?: number
  readonly types?: readonly ObservedEvent['type'][]
  /** Only events about this member. */
  readonly member?: string
  /** Hears that events may be missing. */
  readonly onWarning?: (warning: Failure) => void
}

/** Only the broker sees every topic, and only a member that was there throughout has seen all of the ring. */
export interface Feed {
  readonly carriesTopics: boolean
  /** Best first. */
  sources(memberList: MemberList): Present[]
}

export const RING_FEED: Feed = {
  carriesTopics: false,
  sources(memberList) {
    // Only hosts have a history that lasts, and only those that keep the inventory see drains and retirements.
    const prefersKeepers = hasHosts(memberList)
    const rank = (member: Present): number => (member.host ? 0 : prefersKeepers && keepsRecords(member) ? 1 : 2)
    return memberList.members
      .filter(({state}) => state === 'alive')
      .sort((a, b) => rank(a) - rank(b) || b.agoMs - a.agoMs)
  },
}
export const TOPIC_FEED: Feed = {
  carriesTopics: true,
  sources: ({members, broker}) => members.filter(({name, state}) => name === broker && state === 'alive'),
}

/** The feeds that can hold an event which the query asks for. */
export function feedsFor({types}: EventsQuery): Feed[] {
  const isAboutTopics = (type: string): boolean => type.startsWith('topic-') || type === 'primary-changed'
  return [RING_FEED, TOPIC_FEED].filter(
    (feed) => types?.some((type) => isAboutTopics(type) === feed.carriesTopics) ?? true,
  )
}

export function isWanted(event: ObservedEvent, feed: Feed, {types, member}: EventsQuery): boolean {
  return (
    'topic' in event === feed.carriesTopics &&
    (types?.includes(event.type) ?? true) &&
    (member === undefined || member === event.member)
  )
}

/** How long a source has been watching without a break. */
export function watchedFor(feed: Feed, source: Present, activeForMs?: number): number {
  return Math.min(source.agoMs, (feed.carriesTopics ? activeForMs : undefined) ?? Infinity)
}

/** A source says nothing of the time before it began to watch, and that silence must not pass for calm. */
export function warnIfYoung(
  query: EventsQuery,
  feed: Feed,
  source: Present,
  sinceMs: number,
  activeForMs?: number,
): void {
  const watchedMs = watchedFor(feed, source, activeForMs)
  if (watchedMs >= sinceMs) return
  const [what, how] = feed.carriesTopics ? ['topic events', 'the active broker'] : ['events', 'in the ring']
  query.onWarning?.({
    code: 'HISTORY_SHORT',
    message: `Older ${what} may be missing: ${source.name} has been ${how} for only ${formatDuration(watchedMs)}.`,
    suggestions: [
      'For a history that outlives the members, run `muster serve`, or log `muster events --follow --json`.',
    ],
  })
}
