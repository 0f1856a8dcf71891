import {MusterError} from '../errors.js'
import {Injector} from '../faults/injector.js'
import type {AgentSettings} from '../membership/agent-settings.js'
import {Ring} from '../membership/ring.js'
import {RingMembership} from '../membership/ring-membership.js'
import {RosterKeeper} from '../membership/roster/roster-keeper.js'
import {attachEventHistory} from '../membership/service/event-history.js'
import {attachBeacon} from '../membership/service/locate-responder.js'
import {serveMemberQueries} from '../membership/service/member-queries.js'
import {firstEntry} from '../membership/view/first-entry.js'
import type {Station} from '../node/endpoint.js'
import type {Lifecycle} from '../node/lifecycle.js'
import {CARRIED} from '../wire/messages/ring.js'

export type {AgentSettings} from '../membership/agent-settings.js'

/** Makes a station a member. Every other member role is this and its own parts. */
export function attachAgent(
  station: Station,
  startMs: number,
  settings: AgentSettings,
  lifecycle: Lifecycle,
): RingMembership {
  const {environment, network, site, name, instance} = station
  const {role, tags, topics, nameIsDefault, timing, rebirth} = settings
  const heldUntilMs = startMs + (rebirth?.holdProclaimMs ?? 0)
  const self = firstEntry(
    startMs,
    {name, role, instance, tags, adapters: network.adapters, reborn: rebirth !== undefined},
    {topics, keys: environment.keyring.fingerprints(), deaf: !site.multicast},
  )
  const ring: Ring = new Ring(
    environment,
    {self, nameIsDefault, timing, heldUntilMs},
    {
      stepped(now, happenings) {
        for (const happening of happenings) station.emit(now, injector.label(happening))
        membership.changed(now)
      },
      renamed: (numbered) => (station.name = numbered),
      expelled: (failure) => lifecycle.exit(MusterError.from(failure)),
    },
  )
  connectRing(station, ring)
  const membership = new RingMembership(ring, heldUntilMs > startMs)
  if (heldUntilMs > startMs) station.timers.at(heldUntilMs, (now) => membership.release(now))
  const injector = new Injector(station, ring, settings, lifecycle)
  station.add(new RosterKeeper(station, startMs, ring, membership, timing))
  attachBeacon(station, membership)
  attachEventHistory(station, membership)
  serveMemberQueries(station, startMs, ring)
  if (site.multicast) network.join(site.multicast)
  return membership
}

function connectRing(station: Station, ring: Ring): void {
  station.add(ring)
  for (const type of ring.courier.types) {
    station.onDatagram(type, (now, body, from) => {
      ring.awake(now)
      ring.courier.receive(now, {type, body}, from)
    })
  }
  station.onStream(CARRIED, (now, first, stream) => {
    ring.awake(now)
    return ring.courier.accept(now, first, stream)
  })
}
