import {MusterError} from '../errors.js'
import {checkLimit} from '../limits.js'
import {checkName} from '../names.js'
import type {Consumer} from './delivery-contracts.js'
import type {Leaver, Lifecycle} from './lifecycle.js'
import type {Membership} from './membership.js'
import {attachReception} from './reception.js'
import {Registration, type RegistrationOptions} from './registration.js'
import {attachRespondent} from './respondent.js'
import type {Station} from './station.js'
import type {Admissions} from './topic-contracts.js'

export interface SubscriberOptions extends RegistrationOptions {
  readonly consumer: Consumer
}

export interface Subscriber extends Leaver {
  readonly admissions: Admissions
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
  station: Station,
  now: number,
  membership: Membership,
  lifecycle: Lifecycle,
  options: SubscriberOptions,
): Subscriber {
  checkTopics(options.topics)
  const registration = new Registration(station, now, membership, lifecycle, options)
  attachReception(station, registration.seats, options.consumer, attachRespondent(station, registration))
  return {admissions: registration.seats, leave: (at, done) => registration.leave(at, done)}
}
