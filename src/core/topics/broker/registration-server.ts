import {type Failure, MusterError} from '../../errors.js'
import type {Stream, StreamListener} from '../../io.js'
import {LIMITS} from '../../limits.js'
import type {Membership, Peer} from '../../membership/api.js'
import {type Endpoint, refuse} from '../../node/endpoint.js'
import {is, type Message} from '../../wire/message.js'
import {
  ACCEPT,
  ADMITTED,
  LEAVE,
  LEAVING,
  LEFT,
  OFFER,
  REGISTER,
  type RegisterRequest,
} from '../../wire/messages/topics.js'
import {TOPIC_COUNTERS} from '../counters.js'
import {refuseSubscriber} from './admission.js'
import type {TopicDirectory} from './directory.js'

const HANDSHAKE_MS = 10_000

interface Decision {
  readonly allowed: string[]
  readonly refusals: {topic: string; failure: Failure}[]
}

/** Serves the streams on which subscribers join and leave. `onKept` gets whatever comes over a kept connection. */
export function attachRegistrationServer(
  endpoint: Pick<Endpoint, 'environment' | 'onStream' | 'timers'>,
  membership: Membership,
  directory: TopicDirectory,
  onKept: (now: number, message: Message) => void,
): void {
  const counts = endpoint.environment.counters.of(TOPIC_COUNTERS)
  /** Requests that came ahead of the view that lists their sender, or that makes this broker the active one. */
  const early = new Set<(now: number) => void>()
  membership.onChange((now) => early.forEach((offer) => offer(now)))

  const listed = ({name, instance}: RegisterRequest): Peer | undefined => {
    const peer = membership.member(name)
    return directory.isActive() && peer?.instance === instance ? peer : undefined
  }

  const decide = (request: RegisterRequest): Decision => {
    const decision: Decision = {allowed: [], refusals: []}
    let topicCount = directory.openTopics.size
    for (const topic of new Set(request.topics)) {
      const openTopic = directory.openTopics.get(topic)
      const refusal = directory.holds(request.instance, topic)
        ? undefined
        : (refuseSubscriber(directory.settings(), topic, request, openTopic?.size ?? 0) ??
          (!openTopic && ++topicCount > LIMITS.topicsPerBroker ? tooManyTopics(topic) : undefined))
      if (refusal) decision.refusals.push({topic, failure: refusal.toJSON()})
      else decision.allowed.push(topic)
    }
    // A first registration is all or nothing: a subscriber must not run without a topic that it was started for.
    if (decision.refusals.length > 0 && !request.returning) decision.allowed.length = 0
    for (const topic of request.topics) {
      if (!decision.allowed.includes(topic)) directory.excuse(request.instance, topic)
    }
    counts.joinsRefused += decision.refusals.length
    return decision
  }

  const admit = (now: number, request: RegisterRequest, offered: string[], stream: Stream): void => {
    const peer = listed(request)
    if (!peer) return stream.close()
    const {allowed, refusals} = decide({...request, topics: offered})
    for (const topic of allowed) directory.admit(now, topic, request, peer.address)
    const registered = directory.registered(request.instance)
    const keep = registered !== undefined && directory.wantsConnection(registered)
    const granted = allowed.map((topic) => {
      const {attributes, feed} = directory.openTopics.get(topic)!
      return {topic, terms: attributes, nextNews: feed.nextFor(request.instance)}
    })
    counts.registrations++
    stream.send(ADMITTED, {granted, refusals, keep})
    if (registered) {
      registered.stream?.close()
      registered.stream = keep ? stream : undefined
    }
    if (!keep) stream.close()
    directory.serveIfGathered(now)
  }

  endpoint.onStream(REGISTER, (startMs, request, stream): StreamListener => {
    let offered: string[] | undefined
    const offer = (now: number): void => {
      if (!listed(request)) return
      early.delete(offer)
      const {allowed, refusals} = decide(request)
      offered = allowed
      stream.send(OFFER, {granted: allowed.map((topic) => ({topic, terms: directory.attributes(topic)})), refusals})
      directory.serveIfGathered(now)
    }
    const cancelTimeout = endpoint.timers.at(startMs + HANDSHAKE_MS, () => {
      early.delete(offer)
      refuse(stream, new MusterError('NOT_SERVED', 'The registration took too long.', ['Try again.']))
    })
    early.add(offer)
    offer(startMs)
    return {
      message(now, message) {
        if (!is(message, ACCEPT) || !offered) return onKept(now, message)
        cancelTimeout()
        admit(now, request, offered, stream)
        offered = undefined
      },
      closed() {
        cancelTimeout()
        early.delete(offer)
        const registered = directory.registered(request.instance)
        if (registered?.stream === stream) registered.stream = undefined
      },
    }
  })

  endpoint.onStream(LEAVE, (now, {instance, topics}, stream): StreamListener => {
    const held = [...(directory.registered(instance)?.subscriptions.values() ?? [])]
    const subscriptions = held.filter(({topic}) => topics?.includes(topic) ?? true)
    let remaining = subscriptions.length + 1
    const oneDone = (): void => {
      if (--remaining > 0) return
      stream.send(LEFT, {})
      stream.close()
    }
    stream.send(LEAVING, {})
    for (const subscription of subscriptions) directory.beginLeaving(now, subscription, oneDone)
    oneDone()
    return {message() {}, closed: (at) => subscriptions.forEach((it) => directory.remove(at, it, 'left'))}
  })
}

function tooManyTopics(topic: string): MusterError {
  const message = `There is no room for ${topic}: the limit is ${LIMITS.topicsPerBroker} topics.`
  return new MusterError('LIMIT_EXCEEDED', message, ['Use fewer topics, or a second cluster.'])
}
