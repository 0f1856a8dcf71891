import {MusterError} from '../errors.js'
import type {Endpoint} from '../node/endpoint.js'
import {locate, LOCATE_MS, type Search} from '../node/locate.js'
import {call, type Done} from '../node/rpc.js'
import type {Address} from '../wire/address.js'
import type {RequestType} from '../wire/message.js'
import {type MemberList, MEMBERS} from '../wire/messages/agent.js'
import {REGISTRATION_GRACE_MS} from '../wire/messages/topics.js'

export const ANSWER_MS = 2000
const MEMBERS_TO_TRY = 3
const BROKER_RETRY_MS = 50
/** A broker that has just taken over is given the time that it gives its subscribers, and a little more. */
const TAKEOVER_MS = REGISTRATION_GRACE_MS + 1000
/** Until the ring has noticed that the broker is gone, its members go on naming it. */
const STANDBY_MS = 2 * LOCATE_MS
const PASSING_FAILURES = new Set(['NO_BROKER', 'NO_MEMBERS', 'NO_ANSWER', 'NOT_SERVED', 'NO_LINK'])

/** It may be put more than once, so it must be safe to repeat. */
export interface Request<Question, Answer> {
  readonly type: RequestType<Question, Answer>
  readonly question: Question
  readonly timeoutMs?: number
}

export function hasCode(error: unknown, code: string): error is MusterError {
  return error instanceof MusterError && error.code === code
}

/** Whether waiting can mend this failure. */
export function isPassing(error: unknown): boolean {
  return error instanceof MusterError && PASSING_FAILURES.has(error.code)
}

/** Goes on to `next` with an answer. A failure, or a MusterError that `next` throws, goes to `fail`. */
export function andThen<T>(fail: Done<never>, next: (now: number, answer: T) => void): Done<T> {
  return (now, result) => {
    if (result instanceof MusterError) return fail(now, result)
    try {
      next(now, result)
    } catch (error) {
      if (!(error instanceof MusterError)) throw error
      fail(now, error)
    }
  }
}

/** Finds somebody and asks. If that one is silent, it tries another. */
function askWithFailover<Question, Answer>(
  endpoint: Endpoint,
  startMs: number,
  want: Search['want'],
  {type, question, timeoutMs = ANSWER_MS}: Request<Question, Answer>,
  done: Done<Answer>,
): void {
  const avoid: Address[] = []
  const askAt = (now: number, to: Address): void => {
    call(endpoint, now, {to, type, question, timeoutMs}, (at, answer) => {
      if (!hasCode(answer, 'NO_ANSWER')) return done(at, answer)
      avoid.push(to)
      if (avoid.length === MEMBERS_TO_TRY) done(at, answer)
      else askAnother(at, answer)
    })
  }
  const askAnother = (now: number, silence: MusterError): void => {
    locate(endpoint, now, {want, avoid, timeoutMs: want === 'broker' ? STANDBY_MS : LOCATE_MS}, (at, found) => {
      if (!(found instanceof MusterError)) return askAt(at, found)
      if (found.code !== 'NO_BROKER') return done(at, silence)
      done(at, new MusterError(found.code, `No broker answered: ${silence.message}`, found.suggestions))
    })
  }
  locate(endpoint, startMs, {want}, andThen(done, askAt))
}

export function askAnyMember<Question, Answer>(
  endpoint: Endpoint,
  now: number,
  request: Request<Question, Answer>,
  done: Done<Answer>,
): void {
  askWithFailover(endpoint, now, 'member', request, done)
}

/** The view of whichever member answers first. */
export function askMemberList(endpoint: Endpoint, now: number, adapter: string | null, done: Done<MemberList>): void {
  askAnyMember(endpoint, now, {type: MEMBERS, question: {adapter}}, done)
}

/** Asks the active broker, and waits for one that is still taking over. */
export function askBroker<Question, Answer>(
  endpoint: Endpoint,
  startMs: number,
  request: Request<Question, Answer>,
  done: Done<Answer>,
): void {
  const attempt = (now: number): void =>
    askWithFailover(endpoint, now, 'broker', request, (at, answer) => {
      if (hasCode(answer, 'NOT_SERVED') && at < startMs + TAKEOVER_MS) endpoint.timers.at(at + BROKER_RETRY_MS, attempt)
      else done(at, answer)
    })
  attempt(startMs)
}
