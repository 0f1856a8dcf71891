import type {ObservedEvent} from '../events.js'
import type {Stream} from '../io.js'
import {LIMITS} from '../limits.js'
import type {Membership} from '../membership/api.js'
import {type Endpoint, IGNORE} from '../node/endpoint.js'
import type {BodyOf} from '../wire/message.js'
import {EVENTS, EVENTS_KEEPALIVE_MS, WATCH} from '../wire/messages/agent.js'
import {eventsFor} from '../wire/older-peers.js'
import type {Archive} from './archive.js'
import {EventLog} from './event-log.js'
import {Witness} from './witness.js'

type Coverage = Pick<BodyOf<typeof EVENTS>, 'cutShort' | 'activeForMs' | 'witnessed'>

/** Keeps the latest events, and serves them to clients that ask or follow. With an archive, they outlast this run. */
export function attachEventHistory(
  endpoint: Pick<Endpoint, 'environment' | 'instance' | 'name' | 'onEvent' | 'onStream' | 'timers'>,
  membership: Membership,
  openArchive?: (name: string) => Archive,
): void {
  const log = new EventLog()
  let witness: Witness | undefined
  /** `behind` counts the batches sent since the follower last kept up. */
  const followers = new Map<Stream, {readonly level: number; behind: number}>()

  const isActiveBroker = (): boolean => membership.activeBroker()?.instance === endpoint.instance
  let activeSinceMs: number | undefined
  membership.onChange((now) => {
    activeSinceMs = isActiveBroker() ? (activeSinceMs ?? now) : undefined
    witness?.review(now)
    // Until then its name may change, or turn out to be another's.
    if (witness || !openArchive || !membership.isSettled()) return
    const archive = openArchive(endpoint.name)
    log.continueFrom(archive, now, endpoint.environment.wallClock())
    witness = new Witness(endpoint, now, archive, isActiveBroker)
  })

  const send = (stream: Stream, events: readonly ObservedEvent[], coverage: Coverage = {}): boolean =>
    stream.send(EVENTS, {events, ...coverage, fromActiveBroker: isActiveBroker()})
  const feed = (stream: Stream, events: readonly ObservedEvent[]): void => {
    const follower = followers.get(stream)!
    follower.behind = send(stream, eventsFor(follower.level, events)) ? 0 : follower.behind + 1
    if (follower.behind < LIMITS.eventHistory) return
    followers.delete(stream)
    stream.close()
  }
  const keepAlive = (now: number, stream: Stream): void => {
    endpoint.timers.at(now + EVENTS_KEEPALIVE_MS, (at) => {
      if (!followers.has(stream)) return
      feed(stream, [])
      keepAlive(at, stream)
    })
  }

  endpoint.onEvent((now, observedEvent) => {
    log.add(now, observedEvent)
    for (const stream of followers.keys()) feed(stream, [observedEvent])
  })
  endpoint.onStream(WATCH, (now, {sinceMs, only, follow, level}, stream) => {
    const wanted = (only ?? [{fromAgoMs: null, toAgoMs: 0}]).map(({fromAgoMs, toAgoMs}) => ({
      fromMs: now - Math.min(fromAgoMs ?? Infinity, sinceMs ?? Infinity),
      toMs: now - toAgoMs,
    }))
    send(stream, eventsFor(level, log.within(wanted)), {
      cutShort: wanted.some(({fromMs}) => log.forgottenUpToMs > fromMs),
      activeForMs: activeSinceMs === undefined ? undefined : now - activeSinceMs,
      witnessed: witness
        ?.periodsUntil(now)
        .map(({witnessed, fromMs, toMs}) => ({scope: witnessed, fromAgoMs: now - fromMs, toAgoMs: now - toMs})),
    })
    if (!follow) {
      stream.close()
      return IGNORE
    }
    followers.set(stream, {level, behind: 0})
    keepAlive(now, stream)
    return {message() {}, closed: () => followers.delete(stream)}
  })
}
