/** Why a subscriber that was handed a message does not count as having it. `left`: it takes no more. */
export type Refusal =
  | {readonly reason: 'left'}
  | {readonly reason: 'write-failed'; readonly error: string}
  | {readonly reason: 'handler-failed'; readonly exitCode: number | null; readonly stderrTail: string}

export type DeliveryFailure = Refusal | {readonly reason: 'absent' | 'failed' | 'timeout' | 'pending'}
export type Missing = {readonly name: string} & DeliveryFailure

export type Share = {readonly percent: number} | {readonly count: number}
/** A host that was not sent the publication. One that is `drained` does not count against it. */
export interface Skipped {
  readonly name: string
  readonly reason: 'drained'
}

export type DeliveryStatus = 'complete' | 'partial' | 'undelivered' | 'unknown' | 'sent'

/** Both lists are sorted by name. */
export interface Outcome {
  readonly status: DeliveryStatus
  /** How many subscribers the required share comes to. */
  readonly required: number
  readonly delivered: readonly string[]
  readonly missing: readonly Missing[]
}

/** The outcome of `count` messages in a row. A publisher numbers its messages and files from 0. */
export interface Completion extends Outcome {
  readonly first: number
  readonly count: number
}

/** The messages in a row that one had, which joined late or left early. */
export interface Portion {
  readonly name: string
  readonly first: number
  readonly count: number
}

export interface Receipt extends Outcome {
  /** Those in `delivered` that were subscribed for only a part of the publication, sorted by name. */
  readonly portions: readonly Portion[]
  readonly topic: string
  readonly messages: number
  readonly bytes: number
  readonly skipped: readonly Skipped[]
  readonly elapsedMs: number
}

/** The message never reached the subscriber's consumer, which must therefore be told of a gap. */
export function leavesGap(failure: DeliveryFailure | undefined): boolean {
  return failure !== undefined && failure.reason !== 'handler-failed' && failure.reason !== 'write-failed'
}

/** Rounded up, and never zero: a message that nobody has is not delivered. */
export function requiredOf(share: Share, expected: number): number {
  // The allowance keeps a product such as 28.000000000000004 from rounding up to 29.
  return Math.max(1, 'count' in share ? share.count : Math.ceil((expected * share.percent) / 100 - 1e-9))
}
