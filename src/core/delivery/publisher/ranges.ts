// What the receipt tracker knows of each recipient, and of each row of messages.
import {type DeliveryFailure, leavesGap, type Missing} from '../outcomes.js'

/** A name that some message was meant for. */
export interface RecipientState {
  readonly name: string
  readonly bit: bigint
  /** From the first message that was sent to it to just after the last. */
  span: {readonly first: number; end: number} | undefined
  wasPresent: boolean
  /** The first reason why it lacks a message. */
  failure: DeliveryFailure | undefined
  /** A message never reached it, and it has not been heard from since, so it may not know. */
  unaware: boolean
  /** It went without `sequence`, and has answered for nothing from `counter` on, so it may not know of its gap. */
  untold: {readonly sequence: number; readonly counter: number} | undefined
}

/** The recipients of the messages that were sequenced under one RecipientSet. */
export interface Audience {
  readonly present: readonly {readonly recipient: RecipientState; readonly instance: string}[]
  readonly mask: bigint
  readonly missing: readonly Missing[]
  readonly required: number
  /** Those that `--expect` names. */
  readonly essential: bigint
}

/** Messages in a row whose fate has been the same so far. */
export interface Range {
  first: number
  end: number
  readonly audience: Audience
  /** One bit for each recipient that has them, and the count of those bits. */
  has: bigint
  count: number
  /** One bit for each recipient that has not answered either way. */
  undecided: bigint
  readonly failures: Missing[]
}

export function decide(range: Range, recipient: RecipientState, failure: DeliveryFailure | undefined): void {
  if (!(range.undecided & recipient.bit)) return
  range.undecided ^= recipient.bit
  recipient.unaware = failure !== undefined && ['absent', 'failed', 'timeout'].includes(failure.reason)
  const {untold} = recipient
  if (untold && range.first >= untold.counter && !leavesGap(failure)) recipient.untold = undefined
  if (failure) {
    range.failures.push({name: recipient.name, ...failure})
    recipient.failure ??= failure
  } else {
    range.has |= recipient.bit
    range.count++
  }
}

export function isComplete({count, has, audience}: Range): boolean {
  return count >= audience.required && (has & audience.essential) === audience.essential
}

export function isSent({mask, essential}: Audience): boolean {
  return mask !== 0n && (mask & essential) === essential
}
