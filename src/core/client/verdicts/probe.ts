import {byName} from '../../names.js'
import type {PollResult} from '../../wire/messages/liveness.js'
import type {Status} from './status.js'

export interface ProbeQuery {
  readonly topic: string
  /** How many must answer; by default the topic's `quorum`. */
  readonly quorum?: number
  /** A roll call: everybody that the broker expects must answer. */
  readonly all?: boolean
  /** Names that must answer. Implies `all`. */
  readonly expect?: readonly string[]
  /** With fewer responders the status is `critical`; 1 by default. The quorum is raised to it. */
  readonly criticalBelow?: number
  /** For one poll; 2 s by default. */
  readonly timeoutMs?: number
}

export interface ProbeReport {
  readonly topic: string
  readonly status: Status
  /** How many had to answer. */
  readonly quorum: number
  readonly registered: number
  readonly responders: readonly {readonly name: string; readonly via: 'udp' | 'tcp'; readonly rttMs: number}[]
  /** Null without a roll call, since most subscribers then keep quiet on purpose. */
  readonly missing: readonly {readonly name: string; readonly reason: 'absent' | 'failed' | 'left' | 'timeout'}[] | null
  readonly claims: number
  readonly attempts: number
  readonly elapsedMs: number
}

export function judgePoll(result: PollResult, query: ProbeQuery): ProbeReport {
  const {topic, all, expect, criticalBelow = 1} = query
  const {registered, responders, claims, attempts} = result
  const rollCall = all || expect !== undefined
  const accounted = new Set([...responders, ...result.missing].map(({name}) => name))
  const unknown = [...new Set(expect)].filter((name) => !accounted.has(name))
  const missing = [...result.missing, ...unknown.map((name) => ({name, reason: 'absent' as const}))].sort(byName)
  const quorum = Math.max(result.quorum + unknown.length, query.quorum ?? 1, criticalBelow)
  // Others who answer never make up for a name that was asked for.
  const answered = new Set(responders.map(({name}) => name))
  const isShort = responders.length < quorum || expect?.some((name) => !answered.has(name))
  const round = (ms: number): number => Math.round(ms * 10) / 10
  return {
    topic,
    status: responders.length < criticalBelow ? 'critical' : isShort ? 'warning' : 'ok',
    quorum,
    registered,
    responders: responders.map((responder) => ({...responder, rttMs: round(responder.rttMs)})),
    missing: rollCall ? missing : null,
    claims,
    attempts,
    elapsedMs: round(result.elapsedMs),
  }
}
