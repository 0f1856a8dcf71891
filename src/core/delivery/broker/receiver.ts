import type {BodyOf} from '../../wire/message.js'
import type {START, STARTED} from '../../wire/messages/delivery.js'
import type {ReceiverInfo} from '../policy.js'
import {Window} from './send/window.js'

export type Start = BodyOf<typeof START>
export type Started = BodyOf<typeof STARTED>
export type Previous = NonNullable<Started['previous']>

/** One run of a subscriber in one slot of a topic. */
export class Receiver {
  /** `away`: it has restarted, and its place is held for the new run. `lost`: cut off, until it answers again. */
  state: 'starting' | 'attached' | 'away' | 'lost' = 'starting'
  readonly name: string
  readonly slot: number
  readonly window: Window
  /** The mark of the first message that it has not settled, and the index of the launch that holds it. */
  processed: number
  cursor: number
  /** What was launched from this mark on, its last run cannot have seen. */
  awayAtMark = Infinity
  /** It is being sent, or is waiting for, something older than the head of the stream. */
  catchingUp = false
  /** Set once it has asked to leave: called when nothing is in flight to it. */
  onDrained: ((now: number) => void) | undefined
  leaving = false
  /** How far it had got under other brokers. */
  previous: Previous | undefined
  /** By publisher, the counter that it has been told it is owed. */
  toldOwed: Map<string, number> | undefined
  subscribedAtMs = Infinity
  toldOfGapAtMs = -Infinity
  deaf = false

  lastAck = -1
  pollAtMs = 0
  pollsUnheeded = 0
  stuckSinceMs: number | undefined
  chaseSerial = -1
  /** Chases in a row that it answered without having heard the group. */
  deafAnswers = 0

  constructor(
    readonly info: ReceiverInfo,
    readonly start: Start,
    cursor: number,
    readonly addedAtMs: number,
  ) {
    this.name = info.name
    this.slot = start.slot
    this.window = new Window(info.address, start.packet)
    this.processed = start.mark
    this.cursor = cursor
  }
}
