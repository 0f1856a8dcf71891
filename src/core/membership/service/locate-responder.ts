import type {Endpoint} from '../../node/endpoint.js'
import type {BodyOf} from '../../wire/message.js'
import {INTRODUCE, LOCATE, LOCATED} from '../../wire/messages/general.js'
import type {Membership} from '../api.js'

const ANSWERS_PER_WAVE = 6

/** Answers clients that look for the cluster. See `locate`. */
export function attachLocateResponder(
  endpoint: Pick<Endpoint, 'environment' | 'instance' | 'name' | 'network' | 'onDatagram' | 'onRequest'>,
  membership: Membership,
): void {
  const location = (): BodyOf<typeof INTRODUCE.answer> => ({
    name: endpoint.name,
    broker: membership.activeBroker()?.address ?? null,
  })
  endpoint.onDatagram(LOCATE, (_now, {nonce, anybody}, from) => {
    // A member that is still looking for its ring would pass itself off as the whole cluster.
    if (!membership.isSettled()) return
    const prominent = membership.isLeader() || membership.activeBroker()?.instance === endpoint.instance
    const drawn = anybody && endpoint.environment.random() * membership.members().length < ANSWERS_PER_WAVE
    if (!from.group || prominent || drawn)
      endpoint.network.send(from.address, LOCATED, {nonce, ...location()}, from.adapter)
  })
  endpoint.onRequest(INTRODUCE, (_now, _question, reply) => reply(location()))
}
