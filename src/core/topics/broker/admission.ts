import {MusterError} from '../../errors.js'
import {LIMITS} from '../../limits.js'
import {matches} from '../../name-lists.js'
import type {RegisterRequest} from '../../wire/messages/topics.js'
import type {Settings} from './settings.js'

/** Some broker has admitted this run to the topic before. */
export function isReturning({returning, newTopics}: RegisterRequest, topic: string): boolean {
  return returning && !newTopics?.includes(topic)
}

export function refuseSubscriber(
  settings: Settings,
  topic: string,
  request: RegisterRequest,
  registered: number,
): MusterError | undefined {
  const {name, instance} = request
  const returning = isReturning(request, topic)
  const bar = settings.bar(topic, name, instance)
  if (bar === 'evicted') {
    return new MusterError('EVICTED', `${name} was evicted from ${topic}.`, [
      'Start the subscriber again to rejoin. If it was also banned, `muster topic unban` lifts that.',
    ])
  }
  if (bar === 'banned') {
    return new MusterError('BANNED', `${name} is banned from ${topic}.`, ['`muster topic unban` lifts the ban.'])
  }
  // The rules govern joins. A change of broker must not expel somebody who was admitted under earlier ones.
  const attributes = settings.attributes(topic)
  const limit = Math.min(LIMITS.members, returning ? Infinity : attributes['max-subscribers'])
  const denial = returning ? undefined : refuseByRule(settings, topic, name, 'subscribe')
  if (denial || registered < limit) return denial
  return new MusterError('TOPIC_FULL', `${topic} is full: it admits at most ${limit} subscribers.`, [
    'Raise max-subscribers with `muster topic set`, or make room with `muster topic evict`.',
  ])
}

export function refuseByRule(
  settings: Settings,
  topic: string,
  name: string,
  action: 'subscribe' | 'publish',
): MusterError | undefined {
  const allowed = settings.attributes(topic)[`allow-${action}`]
  if (allowed.some((pattern) => matches(pattern, name))) return undefined
  return new MusterError('NOT_ALLOWED', `${name} may not ${action} to ${topic}: it allows ${allowed.join(',')}.`, [
    `Choose a --name that matches, or change allow-${action} with \`muster topic set\`.`,
  ])
}
