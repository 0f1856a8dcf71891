import type {Station} from '../../node/endpoint.js'
import type {BodyOf} from '../../wire/message.js'
import {INTRODUCE, LOCATE, LOCATED} from '../../wire/messages/general.js'
import type {Membership} from '../api.js'

const ANSWERS_PER_WAVE = 6

/** Answers clients that look for the cluster. See `locate`. */
export function attachBeacon(station: Station, membership: Membership): void {
  const whereabouts = (): BodyOf<typeof INTRODUCE.answer> => ({
    name: station.name,
    broker: membership.activeBroker()?.address ?? null,
  })
  station.onDatagram(LOCATE, (_now, {nonce, anybody}, from) => {
    // A member that is still looking for its ring would pass itself off as the whole cluster.
    if (!membership.isSettled()) return
    const prominent = membership.isLeader() || membership.activeBroker()?.instance === station.instance
    const drawn = anybody && station.environment.random() * membership.members().length < ANSWERS_PER_WAVE
    if (!from.group || prominent || drawn)
      station.network.send(from.address, LOCATED, {nonce, ...whereabouts()}, from.adapter)
  })
  station.onRequest(INTRODUCE, (_now, _question, reply) => reply(whereabouts()))
}
