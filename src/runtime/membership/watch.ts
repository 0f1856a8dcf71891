import type {Observation} from '../../core/events.js'
import type {CloseReason} from '../../core/io.js'
import {streamError} from '../../core/roles/call.js'
import type {Address} from '../../core/wire/address.js'
import {EVENTS, EVENTS_KEEPALIVE_MS, WATCH} from '../../core/wire/agent-messages.js'
import {type BodyOf, is} from '../../core/wire/message.js'
import type {Client} from '../client.js'

const SILENT_AFTER_MS = 4 * EVENTS_KEEPALIVE_MS

export interface Batch {
  readonly events: readonly Observation[]
  readonly fromActiveBroker: boolean
}

/** Reads one member's events until `onBatch` returns false. Rejects when that member goes or falls silent. */
export function watch(
  client: Client,
  to: Address,
  question: BodyOf<typeof WATCH>,
  onBatch: (batch: Batch, now: number) => boolean,
): Promise<void> {
  const {network, timers} = client.station
  return client.perform((startMs, done) => {
    const finish = (now: number, reason?: CloseReason): void => {
      cancelSilence()
      stream.close()
      done(now, reason && streamError(to, reason))
    }
    const expectMore = (now: number): (() => void) => timers.at(now + SILENT_AFTER_MS, (at) => finish(at, 'timeout'))
    let cancelSilence = expectMore(startMs)
    const stream = network.connect(to, {
      message(now, message) {
        if (!is(message, EVENTS)) return
        cancelSilence()
        cancelSilence = expectMore(now)
        if (!onBatch(message.body, now)) finish(now)
      },
      closed: finish,
    })
    stream.send(WATCH, question)
  })
}
