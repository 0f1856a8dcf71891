import type {Consumer} from '../delivery/api.js'
import {attachReception} from '../delivery/subscriber/reception.js'
import {MusterError} from '../errors.js'
import {checkLimit} from '../limits.js'
import {attachResponder} from '../liveness/attach-responder.js'
import type {Membership} from '../membership/api.js'
import {checkName} from '../names.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Leaver, Lifecycle} from '../node/lifecycle.js'
import type {SubscribedTopics} from '../topics/api.js'
import {RegistrationClient, type RegistrationOptions} from '../topics/subscriber/registration-client.js'

export interface SubscriberOptions extends RegistrationOptions {
  readonly consumer: Consumer
}

export interface Subscriber extends Leaver {
  readonly topics: SubscribedTopics
  setTopics(now: number, topics: readonly string[]): void
}

export function checkTopics(topics: readonly string[]): void {
  if (topics.length === 0) throw new MusterError('NO_TOPIC', 'A subscriber needs a topic.', ['Name at least one.'])
  checkLimit(
    'topicsPerSubscriber',
    new Set(topics).size,
    'The number of topics',
    'Share them among several subscribers.',
  )
  for (const topic of topics) checkName('topic', topic)
}

export function attachSubscriber(
  endpoint: Endpoint,
  now: number,
  membership: Membership,
  lifecycle: Lifecycle,
  options: SubscriberOptions,
): Subscriber {
  if (!options.isHost) checkTopics(options.topics)
  const registration = new RegistrationClient(endpoint, now, membership, lifecycle, options)
  attachReception(endpoint, registration.subscriptions, options.consumer, attachResponder(endpoint, registration))
  return {
    topics: registration.subscriptions,
    setTopics: (at, topics) => registration.setTopics(at, topics),
    leave: (at, done) => registration.leave(at, done),
  }
}
