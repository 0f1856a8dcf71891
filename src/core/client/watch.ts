import {MusterError} from '../errors.js'
import type {CloseReason} from '../io.js'
import {LIMITS} from '../limits.js'
import type {Endpoint} from '../node/endpoint.js'
import {type Done, streamError} from '../node/rpc.js'
import type {Address} from '../wire/address.js'
import {LEVEL} from '../wire/levels.js'
import {type BodyOf, is} from '../wire/message.js'
import {EVENTS, EVENTS_KEEPALIVE_MS, WATCH} from '../wire/messages/agent.js'
import {REFUSED} from '../wire/messages/general.js'

const SILENT_AFTER_MS = 4 * EVENTS_KEEPALIVE_MS

export type WatchQuestion = Omit<BodyOf<typeof WATCH>, 'level'>
/** Returns whether to go on. */
export type BatchListener = (batch: BodyOf<typeof EVENTS>, now: number) => boolean

export interface Watch {
  readonly to: Address
  readonly question: WatchQuestion
  readonly onBatch: BatchListener
}

/** Reads one member's events until `onBatch` returns false. Fails when that member goes or falls silent. */
export function watch(endpoint: Endpoint, startMs: number, {to, question, onBatch}: Watch, done: Done<void>): void {
  const {network, timers} = endpoint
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
        endpoint.warn('HISTORY_CUT', problem, 'Use a shorter --since, or log `muster events --follow --json`.')
      }
      cancelSilence()
      cancelSilence = expectMore(now)
      if (!onBatch(message.body, now)) finish(now)
    },
    closed: finish,
  })
  stream.send(WATCH, {...question, level: LEVEL})
}
