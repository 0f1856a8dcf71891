import {MusterError} from '../errors.js'
import type {ObservedEvent} from '../events.js'
import {withoutRepeats} from '../history/repeats.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Done} from '../node/rpc.js'
import type {MemberList} from '../wire/messages/agent.js'
import {andThen, askMemberList} from './ask.js'
import {type EventsQuery, type Feed, feedsFor, isWanted, RING_FEED, TOPIC_FEED} from './event-feeds.js'
import {gatherEvents, interleave} from './gather-events.js'
import {findPresent, type Present} from './member-list.js'

/** Recent events, oldest first. Whatever may be missing from them is told to the query's `onWarning`. */
export function readEvents(endpoint: Endpoint, startMs: number, query: EventsQuery, done: Done<ObservedEvent[]>): void {
  const feeds = feedsFor(query)

  const read = (now: number, feed: Feed, sources: readonly Present[], next: Done<ObservedEvent[]>): void => {
    const keepWanted = (at: number, events: ObservedEvent[]): void =>
      next(
        at,
        withoutRepeats(events).filter((event) => isWanted(event, feed, query)),
      )
    gatherEvents(endpoint, now, {query, feed, sources}, andThen(next, keepWanted))
  }

  const readRing = (now: number, memberList: MemberList, next: Done<ObservedEvent[]>): void => {
    if (!feeds.includes(RING_FEED)) return next(now, [])
    const answerer = findPresent(memberList, memberList.from)
    const sources = RING_FEED.sources(memberList)
    read(now, RING_FEED, sources.length > 0 ? sources : [answerer], (at, history) => {
      if (history instanceof MusterError) read(at, RING_FEED, [answerer], next)
      else next(at, history)
    })
  }

  const readTopics = (
    now: number,
    memberList: MemberList,
    next: (now: number, events: ObservedEvent[]) => void,
  ): void => {
    const leaveOut = (at: number, {code, message, suggestions}: MusterError): void => {
      query.onWarning?.({code, message: `Topic events are left out: ${message}`, suggestions})
      next(at, [])
    }
    const [broker] = TOPIC_FEED.sources(memberList)
    const hasTopics = memberList.members.some(({role}) => role !== 'agent')
    if (!feeds.includes(TOPIC_FEED) || !(broker || hasTopics)) return next(now, [])
    if (!broker) {
      return leaveOut(
        now,
        new MusterError('NO_BROKER', 'no broker is serving.', ['`muster members` shows what became of it.']),
      )
    }
    // Any host may have been the broker before.
    const hosts = RING_FEED.sources(memberList).filter((member) => member.host && member !== broker)
    read(now, TOPIC_FEED, [broker, ...hosts], (at, history) =>
      history instanceof MusterError ? leaveOut(at, history) : next(at, history),
    )
  }

  const readBoth = (now: number, memberList: MemberList): void => {
    if (memberList.isolation) {
      const message = `Events elsewhere may be missing: ${memberList.isolation}.`
      query.onWarning?.({code: 'ISOLATED', message, suggestions: ['Run `muster doctor` on that host.']})
    }
    const addTopics = (at: number, ring: ObservedEvent[]): void =>
      readTopics(at, memberList, (endMs, topics) => done(endMs, interleave(ring, topics)))
    readRing(now, memberList, andThen(done, addTopics))
  }
  askMemberList(endpoint, startMs, null, andThen(done, readBoth))
}
