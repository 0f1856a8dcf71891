import type {Observation} from '../../events.js'
import type {Stream} from '../../io.js'
import {LIMITS} from '../../limits.js'
import {IGNORE, type Station} from '../../node/endpoint.js'
import {EVENTS, EVENTS_KEEPALIVE_MS, WATCH} from '../../wire/messages/agent.js'
import type {Membership} from '../api.js'

/** Keeps the latest events, and serves them to clients that ask or follow. */
export function attachEventHistory(station: Station, membership: Membership): void {
  const history: {readonly atMs: number; readonly observation: Observation}[] = []
  let forgottenUpToMs = -Infinity
  /** For each follower, the batches sent since it last kept up. */
  const followers = new Map<Stream, number>()

  const send = (stream: Stream, events: readonly Observation[], cutShort?: boolean): boolean =>
    stream.send(EVENTS, {events, cutShort, fromActiveBroker: membership.activeBroker()?.instance === station.instance})
  const feed = (stream: Stream, events: readonly Observation[]): void => {
    const behind = send(stream, events) ? 0 : followers.get(stream)! + 1
    followers.set(stream, behind)
    if (behind < LIMITS.eventHistory) return
    followers.delete(stream)
    stream.close()
  }
  const keepAlive = (now: number, stream: Stream): void => {
    station.timers.at(now + EVENTS_KEEPALIVE_MS, (at) => {
      if (!followers.has(stream)) return
      feed(stream, [])
      keepAlive(at, stream)
    })
  }

  station.onEvent((now, observation) => {
    if (history.push({atMs: now, observation}) > LIMITS.eventHistory) forgottenUpToMs = history.shift()!.atMs
    for (const stream of followers.keys()) feed(stream, [observation])
  })
  station.onStream(WATCH, (now, {sinceMs, follow}, stream) => {
    const fromMs = now - (sinceMs ?? Infinity)
    const recent = history.filter(({atMs}) => atMs > fromMs).map(({observation}) => observation)
    send(stream, recent, forgottenUpToMs > fromMs)
    if (!follow) {
      stream.close()
      return IGNORE
    }
    followers.set(stream, 0)
    keepAlive(now, stream)
    return {message() {}, closed: () => followers.delete(stream)}
  })
}
