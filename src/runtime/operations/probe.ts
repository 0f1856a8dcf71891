import {MusterError} from '../../core/errors.js'
import {LIMITS} from '../../core/limits.js'
import {byName, checkName} from '../../core/names.js'
import {type PollResult, PROBE} from '../../core/wire/messages/liveness.js'
import {type Client, keepTrying, withClient} from '../client.js'
import {checkExpected} from '../expect.js'
import type {ClusterOptions} from '../setup.js'
import {askBroker} from './ask-broker.js'

const DEFAULT_TIMEOUT_MS = 2000
/** For the connection and the answer's way back, with one lost packet. */
const ANSWER_MARGIN_MS = 1500

export interface ProbeOptions extends ClusterOptions {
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
  /** Polls again for this long, until the status is `ok`. */
  readonly waitMs?: number
}

export interface ProbeReport {
  readonly topic: string
  readonly status: 'ok' | 'warning' | 'critical'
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

/** Asks whether anybody is listening on a topic, always with a fresh poll. */
export async function probe(options: ProbeOptions): Promise<ProbeReport> {
  checkProbe(options)
  return withClient(options, (client) =>
    keepTrying(
      options.waitMs,
      () => probeWith(client, options),
      ({status}) => status === 'ok',
    ),
  )
}

export async function probeWith(client: Client, options: ProbeOptions): Promise<ProbeReport> {
  const {topic, quorum = null, all = false, expect, criticalBelow = 1, timeoutMs = DEFAULT_TIMEOUT_MS} = options
  const question = {topic, quorum, atLeast: criticalBelow, rollCall: all || expect !== undefined, timeoutMs}
  return judgePoll(await askBroker(client, PROBE, question, timeoutMs + ANSWER_MARGIN_MS), options)
}

export function judgePoll(result: PollResult, options: ProbeOptions): ProbeReport {
  const {topic, all, expect, criticalBelow = 1} = options
  const {registered, responders, claims, attempts} = result
  const rollCall = all || expect !== undefined
  const accounted = new Set([...responders, ...result.missing].map(({name}) => name))
  const unknown = [...new Set(expect)].filter((name) => !accounted.has(name))
  const missing = [...result.missing, ...unknown.map((name) => ({name, reason: 'absent' as const}))].sort(byName)
  const quorum = Math.max(result.quorum + unknown.length, options.quorum ?? 1, criticalBelow)
  const round = (ms: number): number => Math.round(ms * 10) / 10
  return {
    topic,
    status: responders.length < criticalBelow ? 'critical' : responders.length < quorum ? 'warning' : 'ok',
    quorum,
    registered,
    responders: responders.map((responder) => ({...responder, rttMs: round(responder.rttMs)})),
    missing: rollCall ? missing : null,
    claims,
    attempts,
    elapsedMs: round(result.elapsedMs),
  }
}

function checkProbe({topic, quorum, criticalBelow, expect, timeoutMs = DEFAULT_TIMEOUT_MS}: ProbeOptions): void {
  checkName('topic', topic)
  if (expect) checkExpected(expect)
  for (const count of [quorum, criticalBelow]) {
    if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= LIMITS.members)) continue
    throw new MusterError('BAD_USAGE', `${count} is not a number of subscribers.`, [`Use 1 to ${LIMITS.members}.`])
  }
  if (timeoutMs >= 1 && timeoutMs <= LIMITS.probeMs) return
  throw new MusterError('BAD_USAGE', `A timeout of ${timeoutMs}ms is out of range.`, [
    `Use 1ms to ${LIMITS.probeMs / 60_000}m. To keep trying for longer, use --wait.`,
  ])
}
