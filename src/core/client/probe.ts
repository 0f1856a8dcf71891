import type {Receipt} from '../delivery/outcomes.js'
import {MusterError} from '../errors.js'
import type {Endpoint} from '../node/endpoint.js'
import {call, type Done} from '../node/rpc.js'
import {IDENTIFY, type MemberList} from '../wire/messages/agent.js'
import {PROBE} from '../wire/messages/liveness.js'
import {andThen, ANSWER_MS, askBroker, askMemberList} from './ask.js'
import {adviseOnNat} from './nat-advice.js'
import {judgeEmptyReceipt, needsRollCall} from './verdicts/empty-receipt.js'
import {judgeIdentity, type MemberProbe, type MemberProbeQuery, unanswered} from './verdicts/member-probe.js'
import {judgePoll, type ProbeQuery, type ProbeReport} from './verdicts/probe.js'

export const DEFAULT_PROBE_MS = 2000
/** For the connection and the answer's way back, with one lost packet. */
const ANSWER_MARGIN_MS = 1500

/** Has the broker poll a topic afresh. */
export function probeTopic(endpoint: Endpoint, now: number, query: ProbeQuery, done: Done<ProbeReport>): void {
  const {topic, quorum = null, all = false, expect, criticalBelow = 1, timeoutMs = DEFAULT_PROBE_MS} = query
  const question = {topic, quorum, atLeast: criticalBelow, rollCall: all || expect !== undefined, timeoutMs}
  const request = {type: PROBE, question, timeoutMs: timeoutMs + ANSWER_MARGIN_MS}
  askBroker(
    endpoint,
    now,
    request,
    andThen(done, (at, result) => done(at, judgePoll(result, query))),
  )
}

/** Asks one member itself, whatever the view says of its health. */
export function probeOneMember(
  endpoint: Endpoint,
  startMs: number,
  query: MemberProbeQuery,
  done: Done<MemberProbe>,
): void {
  const {member, timeoutMs = ANSWER_MS} = query
  const identify = (now: number, {members, departed}: MemberList): void => {
    const listed = members.find(({name}) => name === member)
    if (!listed) {
      const left = departed.some(({name, cause}) => name === member && cause === 'left')
      return done(now, unanswered(member, left ? 'left' : 'absent'))
    }
    call(endpoint, now, {to: listed.address, type: IDENTIFY, question: {}, timeoutMs}, (at, answer) => {
      if (answer instanceof MusterError) done(at, unanswered(member, 'timeout'))
      else done(at, judgeIdentity(query, listed.instance, answer, at - now))
    })
  }
  askMemberList(endpoint, startMs, null, andThen(done, identify))
}

/** Gives a publisher's final receipt. If nothing was sent, only those that answer a roll call stay `delivered`. */
export function confirmReceipt(
  endpoint: Endpoint,
  now: number,
  {receipt, expect = []}: {readonly receipt: Receipt; readonly expect?: readonly string[]},
  done: Done<Receipt>,
): void {
  if (!needsRollCall(receipt)) return adviseOnNat(endpoint, now, receipt, done)
  const judge = (at: number, rollCall: ProbeReport): void => done(at, judgeEmptyReceipt(receipt, rollCall, expect))
  probeTopic(endpoint, now, {topic: receipt.topic, all: true}, andThen(done, judge))
}
