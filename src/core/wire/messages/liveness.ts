import * as v from 'valibot'

import {LIMITS} from '../../limits.js'
import * as field from '../fields.js'
import {type BodyOf, defineControl, defineMessage, defineRequest} from '../message.js'

export interface StatusRequest {
  /** Empty inside a publication, which names the topic itself. */
  readonly topic: string
  readonly poll: number
  readonly attempt: number
  /** Stay quiet after this many claims. Zero: answer whatever others do, and claim nothing. */
  readonly quorum: number
  /** How many subscribers are asked. */
  readonly size: number
  readonly windowMs: number
  /** Answer by TCP, even if that takes a new connection. */
  readonly tcp: boolean
  /** Whoever has a kept connection answers over it with no timer. */
  readonly atOnce: boolean
}

// poll 4 | attempt 2 | quorum 2 | size 2 | window 2 | flags 1 | topic. Small, since it takes room from a publication.
const TOPIC_AT = 13
const TCP = 1
const AT_ONCE = 2

export const STATUS_REQUEST = defineMessage<StatusRequest>({
  code: 110,
  name: 'STATUS_REQUEST',
  encode({topic, poll, attempt, quorum, size, windowMs, tcp, atOnce}) {
    const bytes = Buffer.allocUnsafe(TOPIC_AT + Buffer.byteLength(topic))
    let at = bytes.writeUInt32BE(poll)
    for (const value of [attempt, quorum, size, windowMs]) at = bytes.writeUInt16BE(Math.min(value, 0xffff), at)
    bytes[at] = (tcp ? TCP : 0) | (atOnce ? AT_ONCE : 0)
    bytes.write(topic, TOPIC_AT)
    return bytes
  },
  decode(bytes) {
    if (bytes.length < TOPIC_AT) return undefined
    return {
      topic: bytes.toString('utf8', TOPIC_AT),
      poll: bytes.readUInt32BE(0),
      attempt: bytes.readUInt16BE(4),
      quorum: bytes.readUInt16BE(6),
      size: bytes.readUInt16BE(8),
      windowMs: bytes.readUInt16BE(10),
      tcp: (bytes[12]! & TCP) !== 0,
      atOnce: (bytes[12]! & AT_ONCE) !== 0,
    }
  },
})

// A poll's number is unique to the broker's instance, so no recording answers a later poll.
const answer = v.object({broker: field.instance, poll: field.count, attempt: field.count, instance: field.instance})
export type Answer = v.InferOutput<typeof answer>

export const RESPONSE_CLAIM = defineControl(111, 'RESPONSE_CLAIM', answer)
export const STATUS_RESPONSE = defineControl(112, 'STATUS_RESPONSE', answer)

export const PROBE = defineRequest(
  113,
  'PROBE',
  v.object({
    topic: field.topic,
    /** Null for the topic's own. */
    quorum: v.nullable(v.pipe(field.count, v.minValue(1))),
    /** Raises the quorum, whichever it is. */
    atLeast: field.count,
    rollCall: v.boolean(),
    timeoutMs: v.pipe(field.millis, v.maxValue(LIMITS.probeMs)),
  }),
  v.object({
    quorum: field.count,
    registered: field.count,
    responders: field.list(v.object({name: field.name, via: field.choice(['udp', 'tcp'], 'udp'), rttMs: field.millis})),
    /** Empty unless it was a roll call. */
    missing: field.list(
      v.object({name: field.name, reason: field.choice(['absent', 'failed', 'left', 'timeout'], 'failed')}),
    ),
    claims: field.count,
    attempts: field.count,
    elapsedMs: field.millis,
  }),
)
export type ProbeQuestion = BodyOf<typeof PROBE.question>
export type PollResult = BodyOf<typeof PROBE.answer>
