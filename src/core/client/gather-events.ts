import {MusterError} from '../errors.js'
import type {ObservedEvent} from '../events.js'
import {type Period, uncovered} from '../history/periods.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Done} from '../node/rpc.js'
import {formatDuration} from '../util/words.js'
import {MOST_PERIODS} from '../wire/messages/agent.js'
import {type EventsQuery, type Feed, warnIfYoung, watchedFor} from './event-feeds.js'
import type {Present} from './member-list.js'
import {type BatchListener, watch} from './watch.js'

/** Members hear of one happening a little apart, so a gap is asked for with this much on either side. */
const MARGIN_MS = 1000
/** While one broker hands over to the next, nobody witnesses the topics, and nothing happens to them. */
const HANDOVER_MS = 1000
const MOST_SOURCES = 16
/** Each may take seconds to give up on. */
const FAILURES_BORNE = 2

export interface Gathering {
  readonly query: EventsQuery
  readonly feed: Feed
  /** Best first, and at least one. */
  readonly sources: readonly Present[]
}

/**
 * Reads one feed from its best source, and what that one did not witness from the others. The result may hold repeats.
 * Fails only if none answers.
 */
export function gatherEvents(
  endpoint: Endpoint,
  startMs: number,
  {query, feed, sources}: Gathering,
  done: Done<ObservedEvent[]>,
): void {
  const {sinceMs} = query
  const earliestMs = startMs - (sinceMs ?? Infinity)
  const untried = [...sources]
  const failures: MusterError[] = []
  const answers: {readonly source: Present; readonly activeForMs?: number}[] = []
  let gaps: Period[] = [{fromMs: earliestMs, toMs: startMs}]
  let gathered: ObservedEvent[] = []

  /** Only a host remembers anything from before its present run. */
  const mayKnowMore = ({host, agoMs}: Present): boolean =>
    answers.length === 0 ||
    gaps.some(({toMs}) => host !== undefined || (!feed.carriesTopics && startMs - agoMs < toMs - MARGIN_MS))

  const askNext = (now: number): void => {
    const next = untried.findIndex(mayKnowMore)
    if (next < 0 || answers.length === MOST_SOURCES || failures.length === FAILURES_BORNE) return finish(now)
    const source = untried.splice(next, 1)[0]!
    const onBatch: BatchListener = ({events, witnessed, activeForMs}, at) => {
      const own = events.filter((event) => 'topic' in event === feed.carriesTopics)
      gathered = interleave(gathered, own)
      answers.push({source, activeForMs})
      const covered = witnessed
        ?.filter(({scope}) => scope === (feed.carriesTopics ? 'topics' : 'ring'))
        .map(({fromAgoMs, toAgoMs}) => ({fromMs: at - fromAgoMs, toMs: at - toAgoMs}))
      const isWitness = !feed.carriesTopics || source === sources[0]
      const present = isWitness ? [{fromMs: startMs - watchedFor(feed, source, activeForMs), toMs: at}] : []
      gaps = uncovered(gaps, covered ?? present).filter((gap) => !isHandover(gap))
      return false
    }
    const question = {
      sinceMs: sinceMs === undefined ? null : sinceMs + (answers.length > 0 ? now - startMs : 0),
      follow: false,
      only: answers.length > 0 ? gaps.slice(-MOST_PERIODS).map((gap) => asAges(now, gap)) : undefined,
    }
    watch(endpoint, now, {to: source.address, question, onBatch}, (at, failure) => {
      if (failure instanceof MusterError) failures.push(failure)
      askNext(at)
    })
  }

  const isHandover = ({fromMs, toMs}: Period): boolean =>
    feed.carriesTopics && fromMs > earliestMs && toMs < startMs && toMs - fromMs < HANDOVER_MS

  const finish = (now: number): void => {
    const [first] = answers
    if (!first) return done(now, failures[0]!)
    if (sinceMs !== undefined && gaps.length > 0) {
      if (answers.length === 1 && !first.source.host) warnIfYoung(query, feed, first.source, sinceMs, first.activeForMs)
      else warnOfGaps(query, feed, startMs, gaps)
    }
    done(now, gathered)
  }
  askNext(startMs)
}

function asAges(now: number, {fromMs, toMs}: Period): {fromAgoMs: number | null; toAgoMs: number} {
  return {
    fromAgoMs: fromMs === -Infinity ? null : now - fromMs + MARGIN_MS,
    toAgoMs: Math.max(0, now - toMs - MARGIN_MS),
  }
}

function warnOfGaps(query: EventsQuery, feed: Feed, now: number, gaps: readonly Period[]): void {
  const named = gaps
    .slice(-3)
    .map(({fromMs, toMs}) => `${formatDuration(toMs - fromMs)} that ended ${formatDuration(now - toMs)} ago`)
  const rest = gaps.length > named.length ? `, and ${gaps.length - named.length} more before` : ''
  const [what, who] = feed.carriesTopics ? ['Topic events', 'was the active broker'] : ['Events', 'was watching']
  query.onWarning?.({
    code: 'HISTORY_SHORT',
    message: `${what} may be missing: no member that answered ${who} for the ${named.reverse().join(', the ')}${rest}.`,
    suggestions: ['A host that is down may have them. `muster status` names those.'],
  })
}

/** By time, but each list keeps its own order, which a step of the wall clock cannot change. */
export function interleave(first: readonly ObservedEvent[], second: readonly ObservedEvent[]): ObservedEvent[] {
  const merged: ObservedEvent[] = []
  let taken = 0
  for (const observedEvent of first) {
    while (taken < second.length && second[taken]!.wallMs < observedEvent.wallMs) merged.push(second[taken++]!)
    merged.push(observedEvent)
  }
  return [...merged, ...second.slice(taken)]
}
