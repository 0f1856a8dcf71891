import {type Endpoint, IGNORE} from '../node/endpoint.js'
import type {PiggybackHandler, RegistrationClient} from '../topics/api.js'
import type {Instance} from '../wire/fields.js'
import {is} from '../wire/message.js'
import {
  type Answer,
  RESPONSE_CLAIM,
  STATUS_REQUEST,
  STATUS_RESPONSE,
  type StatusRequest,
} from '../wire/messages/liveness.js'
import {RESPONDER_COUNTERS} from './counters.js'
import {Responder} from './responder.js'

/** Answers the broker's polls. Returns the handler for requests that ride inside publications. */
export function attachResponder(endpoint: Endpoint, registration: RegistrationClient): PiggybackHandler {
  const {network, environment, instance} = endpoint
  const {subscriptions} = registration
  const counts = environment.counters.of(RESPONDER_COUNTERS)
  let broker: Instance | undefined
  const answerTo = ({poll, attempt}: StatusRequest): Answer => ({broker: broker!, poll, attempt, instance})

  const responder = endpoint.add(
    new Responder(() => environment.random(), counts, {
      isConnected: () => registration.kept !== undefined,
      claim(request) {
        const group = subscriptions.admission(request.topic)?.attributes.address
        if (!group) return
        counts.claimsSent++
        network.send(group, RESPONSE_CLAIM, answerTo(request))
      },
      respond(request, route) {
        const to = subscriptions.admission(request.topic)?.broker.address
        if (!to) return
        counts.responsesSent++
        if (route === 'udp') return network.send(to, STATUS_RESPONSE, answerTo(request))
        const stream = route === 'kept' ? registration.kept : network.connect(to, IGNORE)
        stream?.send(STATUS_RESPONSE, answerTo(request))
        if (route !== 'kept') stream?.close()
      },
    }),
  )

  const asked = (now: number, request: StatusRequest | undefined, sender: Instance | undefined): void => {
    const current = request && sender === broker && subscriptions.admission(request.topic)?.broker.instance === sender
    // A leaver's claim would silence others whose answers the broker is waiting for.
    if (current && sender && !(registration.leaving && request.quorum > 0)) responder.request(now, request)
    else counts.requestsIgnored++
  }

  subscriptions.watch({
    admitted(_now, admission) {
      if (broker !== admission.broker.instance) responder.reset()
      broker = admission.broker.instance
    },
  })
  endpoint.onDatagram(STATUS_REQUEST, (now, request, from) => asked(now, request, from.instance))
  endpoint.onDatagram(RESPONSE_CLAIM, (_now, claim) => claim.broker === broker && responder.claim(claim))
  registration.onKept = (now, message) => is(message, STATUS_REQUEST) && asked(now, message.body, broker)
  return (now, topic, rider, sender) => {
    const request = STATUS_REQUEST.decode(rider)
    asked(now, request && {...request, topic}, sender)
  }
}
