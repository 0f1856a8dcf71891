import {formatDuration, listNames, plural} from '../../util/words.js'
import type {MemberList} from '../../wire/messages/agent.js'
import type {Summary} from '../../wire/messages/topic-admin.js'
import type {Status} from './status.js'

/** A restart this recent keeps the cluster from being called well. */
export const RECENT_RESTART_MS = 60_000
const LOOPING_RESTARTS = 3
export const NOTABLE_LOSS = 0.1

/** The last answer to a question that is asked again and again. */
export interface Reading<Value> {
  readonly value?: Value
  readonly agoMs: number
  /** Why the value may be out of date, or why there is none. Without it, the value is fresh or the first is awaited. */
  readonly stale?: string
}

/** What a client has learnt of a cluster. */
export interface Observations {
  readonly memberList: Reading<MemberList>
  /** Names that should be there, and that the member list has neither as members nor as failed. */
  readonly missing: readonly string[]
  readonly topics: Reading<readonly Summary[]>
}

export interface Health {
  readonly status: Status | 'unknown'
  /** Worst first; with `ok`, what is well. */
  readonly reasons: readonly string[]
}

type Problem = readonly [severity: 'warning' | 'critical', reason: string]

export function restartedRecently({restartsAgoMs}: {readonly restartsAgoMs: readonly number[]}): boolean {
  return restartsAgoMs.some((agoMs) => agoMs < RECENT_RESTART_MS)
}

function keepsRestarting({restartsAgoMs}: {readonly restartsAgoMs: readonly number[]}): boolean {
  return restartsAgoMs.filter((agoMs) => agoMs < RECENT_RESTART_MS).length >= LOOPING_RESTARTS
}

/** Somebody should be listening, and nobody answers. */
export function isDead({status, subscribers, absent}: Summary): boolean {
  return status === 'idle' && subscribers.length + absent.length > 0
}

/** Fewer listen than the topic's quorum. The last poll may have been a probe that asked for fewer still. */
export function lacksQuorum({status, quorum, subscribers, lastPoll}: Summary): boolean {
  if (status === 'idle') return false
  return subscribers.length < quorum || (lastPoll !== null && lastPoll.responders < Math.min(quorum, lastPoll.quorum))
}

/** Whether all is well. Says `ok` only on fresh answers from both a member and, if there is one, the broker. */
export function judgeHealth(observations: Observations): Health {
  const {memberList, topics} = observations
  if (!memberList.value) return {status: 'unknown', reasons: [memberList.stale ?? 'Looking for a member…']}
  const {from, members, broker} = memberList.value
  if (memberList.stale) {
    const reason = `No answer from ${from} for ${formatDuration(memberList.agoMs)}; looking for another member`
    return {status: 'unknown', reasons: [reason]}
  }
  const known = topics.stale ? [] : (topics.value ?? [])
  const problems = [
    ...memberProblems(memberList.value, observations.missing),
    ...brokerProblems(memberList.value, topics),
    ...topicProblems(memberList.value, known),
  ]
  const [critical, warnings] = [reasonsOf(problems, 'critical'), reasonsOf(problems, 'warning')]
  if (critical.length > 0) return {status: 'critical', reasons: [...critical, ...warnings]}
  if (warnings.length > 0) return {status: 'warning', reasons: warnings}
  if (broker && !topics.value) return {status: 'unknown', reasons: [`Asking the broker, ${broker}…`]}

  const reasons = [`${plural(members.length, 'member')} alive`]
  const live = known.filter(({status}) => status === 'live').length
  if (broker) reasons.push(`${live} of ${plural(known.length, 'topic')} live`)
  return {status: 'ok', reasons}
}

function reasonsOf(problems: readonly Problem[], wanted: Problem[0]): string[] {
  return problems.filter(([severity]) => severity === wanted).map(([, reason]) => reason)
}

/** One problem about all of these, or none if there are none. */
function about(
  severity: Problem[0],
  subjects: readonly (string | {readonly name: string})[],
  say: (names: string) => string,
): Problem[] {
  const named = subjects.map((subject) => (typeof subject === 'string' ? {name: subject} : subject))
  named.sort((a, b) => a.name.localeCompare(b.name, 'en'))
  return named.length > 0 ? [[severity, say(listNames(named))]] : []
}

function memberProblems({members, departed, isolation}: MemberList, missing: readonly string[]): Problem[] {
  const failed = departed.filter(({cause}) => cause !== 'left')
  const stalled = members.filter(({state}) => state === 'stalled')
  const restarted = members.filter((member) => restartedRecently(member) && !keepsRestarting(member))
  const unplugged = members.filter(({adapters}) => adapters.some(({up}) => !up))
  return [
    ...about('critical', failed, (names) => `${names} failed`),
    ...about('critical', missing, (names) => `${names} missing`),
    ...(isolation ? [['warning', isolation] as const] : []),
    ...about('warning', stalled, (names) => `${names} stalled`),
    ...about('warning', members.filter(keepsRestarting), (names) => `${names} restarting again and again`),
    ...about('warning', restarted, (names) => `${names} just restarted`),
    ...about('warning', unplugged, (names) => `adapter down at ${names}`),
  ]
}

function brokerProblems({members, broker}: MemberList, topics: Observations['topics']): Problem[] {
  if (broker) return topics.stale ? [['critical', `no answer from the broker, ${broker}`]] : []
  return members.some(({role}) => role === 'subscriber') ? [['critical', 'no broker']] : []
}

function topicProblems({departed}: MemberList, topics: readonly Summary[]): Problem[] {
  const where = (holds: (topic: Summary) => boolean): string[] => topics.filter(holds).map(({topic}) => topic)
  const failed = new Set(departed.filter(({cause}) => cause !== 'left').map(({name}) => name))
  const absent = topics.flatMap((topic) => topic.absent).filter((name) => !failed.has(name))
  const unused = where((topic) => topic.status === 'idle' && !isDead(topic))
  const lossy = topics.flatMap(({subscribers}) => subscribers.filter(({loss}) => loss >= NOTABLE_LOSS))
  return [
    ...topics.flatMap(({topic, cutOff}) => about('critical', cutOff, (names) => `${names} cut off from ${topic}`)),
    ...about('critical', where(isDead), (names) => `nobody answers on ${names}`),
    ...about('warning', absent, (names) => `${names} not subscribed`),
    ...about('warning', unused, (names) => `no subscriber on ${names}`),
    ...about('warning', where(lacksQuorum), (names) => `below quorum on ${names}`),
    ...about('warning', lossy, (names) => `packet loss at ${names}`),
  ]
}
