import type {ObservedEvent} from '../../events.js'
import type {Stream} from '../../io.js'
import {LIMITS} from '../../limits.js'
import {type Endpoint, IGNORE} from '../../node/endpoint.js'
import type {BodyOf} from '../../wire/message.js'
import {EVENTS, EVENTS_KEEPALIVE_MS, WATCH} from '../../wire/messages/agent.js'
import {eventsFor} from '../../wire/older-peers.js'
import type {Membership} from '../api.js'

type Coverage = Pick<BodyOf<typeof EVENTS>, 'cutShort' | 'activeForMs'>

/** Keeps the latest events, and serves them to clients that ask or follow. */
export function attachEventHistory(
  endpoint: Pick<Endpoint, 'instance' | 'onEvent' | 'onStream' | 'timers'>,
  membership: Membership,
): void {
  const history: {readonly atMs: number; readonly observedEvent: ObservedEvent}[] = []
  let forgottenUpToMs = -Infinity
  /** `behind` counts the batches sent since the follower last kept up. */
  const followers = new Map<Stream, {readonly level: number; behind: number}>()

  const isActiveBroker = (): boolean => membership.activeBroker()?.instance === endpoint.instance
  let activeSinceMs: number | undefined
  membership.onChange((now) => (activeSinceMs = isActiveBroker() ? (activeSinceMs ?? now) : undefined))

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
    if (history.push({atMs: now, observedEvent}) > LIMITS.eventHistory) forgottenUpToMs = history.shift()!.atMs
    for (const stream of followers.keys()) feed(stream, [observedEvent])
  })
  endpoint.onStream(WATCH, (now, {sinceMs, follow, level}, stream) => {
    const fromMs = now - (sinceMs ?? Infinity)
    const recent = history.filter(({atMs}) => atMs > fromMs).map(({observedEvent}) => observedEvent)
    const activeForMs = activeSinceMs === undefined ? undefined : now - activeSinceMs
    send(stream, eventsFor(level, recent), {cutShort: forgottenUpToMs > fromMs, activeForMs})
    if (!follow) {
      stream.close()
      return IGNORE
    }
    followers.set(stream, {level, behind: 0})
    keepAlive(now, stream)
    return {message() {}, closed: () => followers.delete(stream)}
  })
}
