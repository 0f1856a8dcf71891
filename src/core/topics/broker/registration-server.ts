import {type Failure, MusterError} from '../../errors.js'
import type {Stream, StreamListener} from '../../io.js'
import {LIMITS} from '../../limits.js'
import type {Membership, Peer} from '../../membership/api.js'
import {refuse, type Station} from '../../node/endpoint.js'
import {is, type Message} from '../../wire/message.js'
import {ACCEPT, ADMITTED, type Application, LEAVE, LEAVING, LEFT, OFFER, REGISTER} from '../../wire/messages/topics.js'
import {TOPIC_COUNTERS} from '../counters.js'
import {refuseSubscriber} from './admission.js'
import type {TopicDirectory} from './directory.js'

const HANDSHAKE_MS = 10_000

interface Verdicts {
  readonly allowed: string[]
  readonly refusals: {topic: string; failure: Failure}[]
}

/** Serves the streams on which subscribers join and leave. `onKept` gets whatever comes over a kept connection. */
export function attachRegistrar(
  station: Station,
  membership: Membership,
  directory: TopicDirectory,
  onKept: (now: number, message: Message) => void,
): void {
  const counts = station.environment.counters.of(TOPIC_COUNTERS)
  /** Applications that came ahead of the view that lists their sender, or that makes this broker the active one. */
  const early = new Set<(now: number) => void>()
  membership.onChange((now) => early.forEach((offer) => offer(now)))

  const listed = ({name, instance}: Application): Peer | undefined => {
    const peer = membership.member(name)
    return directory.isActive() && peer?.instance === instance ? peer : undefined
  }

  const judge = (application: Application): Verdicts => {
    const verdicts: Verdicts = {allowed: [], refusals: []}
    let topicCount = directory.groups.size
    for (const topic of new Set(application.topics)) {
      const group = directory.groups.get(topic)
      const refusal = directory.holds(application.instance, topic)
        ? undefined
        : (refuseSubscriber(directory.settings(), topic, application, group?.size ?? 0) ??
          (!group && ++topicCount > LIMITS.topicsPerBroker ? tooManyTopics(topic) : undefined))
      if (refusal) verdicts.refusals.push({topic, failure: refusal.toJSON()})
      else verdicts.allowed.push(topic)
    }
    // A first registration is all or nothing: a subscriber must not run without a topic that it was started for.
    if (verdicts.refusals.length > 0 && !application.returning) verdicts.allowed.length = 0
    for (const topic of application.topics) {
      if (!verdicts.allowed.includes(topic)) directory.excuse(application.instance, topic)
    }
    counts.joinsRefused += verdicts.refusals.length
    return verdicts
  }

  const admit = (now: number, application: Application, offered: string[], stream: Stream): void => {
    const peer = listed(application)
    if (!peer) return stream.close()
    const {allowed, refusals} = judge({...application, topics: offered})
    for (const topic of allowed) directory.admit(now, topic, application, peer.address)
    const registrant = directory.registrant(application.instance)
    const keep = registrant !== undefined && directory.wantsConnection(registrant)
    const granted = allowed.map((topic) => {
      const {attributes, journal} = directory.groups.get(topic)!
      return {topic, terms: attributes, nextNews: journal.nextFor(application.instance)}
    })
    counts.registrations++
    stream.send(ADMITTED, {granted, refusals, keep})
    if (registrant) {
      registrant.stream?.close()
      registrant.stream = keep ? stream : undefined
    }
    if (!keep) stream.close()
    directory.serveIfGathered(now)
  }

  station.onStream(REGISTER, (startMs, application, stream): StreamListener => {
    let offered: string[] | undefined
    const offer = (now: number): void => {
      if (!listed(application)) return
      early.delete(offer)
      const {allowed, refusals} = judge(application)
      offered = allowed
      stream.send(OFFER, {granted: allowed.map((topic) => ({topic, terms: directory.attributes(topic)})), refusals})
      directory.serveIfGathered(now)
    }
    const cancelTimeout = station.timers.at(startMs + HANDSHAKE_MS, () => {
      early.delete(offer)
      refuse(stream, new MusterError('NOT_SERVED', 'The registration took too long.', ['Try again.']))
    })
    early.add(offer)
    offer(startMs)
    return {
      message(now, message) {
        if (!is(message, ACCEPT) || !offered) return onKept(now, message)
        cancelTimeout()
        admit(now, application, offered, stream)
        offered = undefined
      },
      closed() {
        cancelTimeout()
        early.delete(offer)
        const registrant = directory.registrant(application.instance)
        if (registrant?.stream === stream) registrant.stream = undefined
      },
    }
  })

  station.onStream(LEAVE, (now, {instance}, stream): StreamListener => {
    const subscriptions = [...(directory.registrant(instance)?.subscriptions.values() ?? [])]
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
