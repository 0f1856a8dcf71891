import {MusterError} from '../../core/errors.js'
import type {ObservedEvent} from '../../core/events.js'
import type {CloseReason} from '../../core/io.js'
import {LIMITS} from '../../core/limits.js'
import {streamError} from '../../core/node/rpc.js'
import type {Address} from '../../core/wire/address.js'
import {LEVEL} from '../../core/wire/levels.js'
import {type BodyOf, is} from '../../core/wire/message.js'
import {EVENTS, EVENTS_KEEPALIVE_MS, WATCH} from '../../core/wire/messages/agent.js'
import {REFUSED} from '../../core/wire/messages/general.js'
import type {Client} from '../client.js'

const SILENT_AFTER_MS = 4 * EVENTS_KEEPALIVE_MS

export interface Batch {
  readonly events: readonly ObservedEvent[]
  readonly fromActiveBroker: boolean
}

/** Reads one member's events until `onBatch` returns false. Rejects when that member goes or falls silent. */
export function watch(
  client: Client,
  to: Address,
  question: Omit<BodyOf<typeof WATCH>, 'level'>,
  onBatch: (batch: Batch, now: number) => boolean,
): Promise<void> {
  const {network, timers} = client.endpoint
  return client.perform((startMs, done) => {
    const finish = (now: number, reason?: CloseReason | MusterError): void => {
      cancelSilence()
      stream.close()
      done(now, typeof reason === 'string' ? streamError(to, reason) : reason)
    }
    const expectMore = (now: number): (() => void) => timers.at(now + SILENT_AFTER_MS, (at) => finish(at, 'timeout'))
    let cancelSilence = expectMore(startMs)
    const stream = network.connect(to, {
      message(now, message) {
        if (is(message, REFUSED)) return finish(now, MusterError.from(message.body))
        if (!is(message, EVENTS)) return
        if (message.body.cutShort) {
          const problem = `Older events are left out: the member at ${to} remembers only its last ${LIMITS.eventHistory}.`
          client.endpoint.warn('HISTORY_CUT', problem, 'Use a shorter --since, or log `muster events --follow --json`.')
        }
        cancelSilence()
        cancelSilence = expectMore(now)
        if (!onBatch(message.body, now)) finish(now)
      },
      closed: finish,
    })
    stream.send(WATCH, {...question, level: LEVEL})
  })
}
