import {MusterError} from '../errors.js'
import type {Membership} from '../membership/api.js'
import type {Endpoint} from '../node/endpoint.js'
import {
  DOCTOR,
  EXAMINE,
  type HostInfo,
  LIST_ACQUAINTANCES,
  PATH_ECHO,
  PATH_PROBE,
  SEND_PROBES,
  TALLY_PROBES,
} from '../wire/messages/doctor.js'
import {PathTester} from './path-tester.js'

/** What only the operating system can tell. */
export interface HostFacts {
  hostInfo(): HostInfo
  /** How many packets this host has split up so far. */
  fragmentations(): number
}

/** A member's part in `muster doctor`. */
export function attachDoctorService(endpoint: Endpoint, membership: Membership, facts: HostFacts): void {
  const tester = new PathTester(endpoint, facts.fragmentations)

  endpoint.onRequest(LIST_ACQUAINTANCES, (_now, _question, reply) => {
    // Its view lists nobody else yet, which would look like a split.
    if (!membership.isSettled()) {
      throw new MusterError('NOT_SERVED', `${endpoint.name} is still looking for its ring.`, ['Try again in a moment.'])
    }
    const failed = membership.departed().filter(({cause}) => cause !== 'left')
    const acquaintances = [
      ...membership.members().map(({name, address, seenFrom}) => ({name, address, seenFrom, failed: false})),
      ...failed.map(({name, address, seenFrom}) => ({name, address, seenFrom, failed: true})),
    ]
    const stranded = membership.activeBroker() ? [] : membership.members().filter(({role}) => role === 'subscriber')
    reply({name: endpoint.name, acquaintances, brokerless: stranded.map(({name}) => name)})
  })
  endpoint.onRequest(EXAMINE, (now, {session}, reply) => {
    tester.open(now, session)
    reply(facts.hostInfo())
  })
  endpoint.onRequest(SEND_PROBES, (now, order, reply) => tester.send(now, order, (_at, sent) => reply(sent)))
  endpoint.onRequest(TALLY_PROBES, (_now, {session}, reply) => reply(tester.tally(session)))

  endpoint.onDatagram(PATH_PROBE, (_now, {session, from, to, size, sentMs}, origin) => {
    if (from !== DOCTOR || size > 0 || origin.group) return
    const wallMs = endpoint.environment.wallClock()
    endpoint.network.send(origin.address, PATH_ECHO, {session, from: to, sentMs, wallMs}, origin.adapter)
  })
}
