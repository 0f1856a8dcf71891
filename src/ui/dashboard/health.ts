import {listNames} from '../../core/doctor/evidence.js'
import type {Snapshot, TopicReading} from '../../runtime/dashboard/snapshot.js'
import {formatDuration, plural} from '../text.js'

/** A restart this recent keeps the cluster from being called well. */
export const RECENT_RESTART_MS = 60_000
const LOOPING_RESTARTS = 3
export const NOTABLE_LOSS = 0.1

export interface Health {
  readonly status: 'ok' | 'warning' | 'critical' | 'unknown'
  /** Worst first; with `ok`, what is well. */
  readonly reasons: readonly string[]
}

export function restartedRecently({restartsAgoMs}: {readonly restartsAgoMs: readonly number[]}): boolean {
  return restartsAgoMs.some((agoMs) => agoMs < RECENT_RESTART_MS)
}

function keepsRestarting({restartsAgoMs}: {readonly restartsAgoMs: readonly number[]}): boolean {
  return restartsAgoMs.filter((agoMs) => agoMs < RECENT_RESTART_MS).length >= LOOPING_RESTARTS
}

/** Somebody should be listening, and nobody answers. */
export function isDead({status, subscribers, absent}: TopicReading): boolean {
  return status === 'idle' && subscribers.length + absent.length > 0
}

/** Fewer listen than the topic's quorum. The last poll may have been a probe that asked for fewer still. */
export function lacksQuorum({status, quorum, subscribers, lastPoll}: TopicReading): boolean {
  if (status === 'idle') return false
  return subscribers.length < quorum || (lastPoll !== null && lastPoll.responders < Math.min(quorum, lastPoll.quorum))
}

function about(named: readonly {readonly name: string}[], say: (names: string) => string): string[] {
  return named.length > 0 ? [say(listNames([...named].sort((a, b) => a.name.localeCompare(b.name, 'en'))))] : []
}

/** Says `ok` only on fresh answers from both a member and, if there is one, the broker. */
export function judge({memberList, missing, topics}: Snapshot): Health {
  if (!memberList.value) return {status: 'unknown', reasons: [memberList.stale ?? 'Looking for a member…']}
  if (memberList.stale) {
    const reason = `No answer from ${memberList.value.from} for ${formatDuration(memberList.agoMs)}; looking for another member`
    return {status: 'unknown', reasons: [reason]}
  }
  const {members, departed, broker} = memberList.value
  const known = (topics.stale ? [] : (topics.value ?? [])).map((topic) => ({...topic, name: topic.topic}))
  const lossy = known.flatMap(({subscribers}) => subscribers.filter(({loss}) => loss >= NOTABLE_LOSS))
  const failed = departed.filter(({cause}) => cause !== 'left')
  const failedNames = new Set(failed.map(({name}) => name))
  const absent = known.flatMap((topic) => topic.absent).filter((name) => !failedNames.has(name))

  const critical = [
    ...about(failed, (names) => `${names} failed`),
    ...about(
      missing.map((name) => ({name})),
      (names) => `${names} missing`,
    ),
    ...(!broker && members.some(({role}) => role === 'subscriber') ? ['no broker'] : []),
    ...(broker && topics.stale ? [`no answer from the broker, ${broker}`] : []),
    ...known.flatMap(({topic, cutOff}) =>
      about(
        cutOff.map((name) => ({name})),
        (names) => `${names} cut off from ${topic}`,
      ),
    ),
    ...about(known.filter(isDead), (names) => `nobody answers on ${names}`),
  ]
  const warnings = [
    ...about(
      members.filter(({state}) => state === 'stalled'),
      (names) => `${names} stalled`,
    ),
    ...about(members.filter(keepsRestarting), (names) => `${names} restarting again and again`),
    ...about(
      members.filter((member) => restartedRecently(member) && !keepsRestarting(member)),
      (names) => `${names} just restarted`,
    ),
    ...about(
      members.filter(({adapters}) => adapters.some(({up}) => !up)),
      (names) => `adapter down at ${names}`,
    ),
    ...about(
      absent.map((name) => ({name})),
      (names) => `${names} not subscribed`,
    ),
    ...about(
      known.filter((topic) => topic.status === 'idle' && !isDead(topic)),
      (names) => `no subscriber on ${names}`,
    ),
    ...about(known.filter(lacksQuorum), (names) => `below quorum on ${names}`),
    ...about(lossy, (names) => `packet loss at ${names}`),
  ]
  if (critical.length > 0) return {status: 'critical', reasons: [...critical, ...warnings]}
  if (warnings.length > 0) return {status: 'warning', reasons: warnings}
  if (broker && !topics.value) return {status: 'unknown', reasons: [`Asking the broker, ${broker}…`]}
  const live = known.filter(({status}) => status === 'live').length
  const counts = [
    `${plural(members.length, 'member')} alive`,
    ...(broker ? [`${live} of ${plural(known.length, 'topic')} live`] : []),
  ]
  return {status: 'ok', reasons: counts}
}
