import {MusterError} from '../errors.js'
import type {CloseReason} from '../io.js'
import type {Address} from '../wire/address.js'
import {is, type RequestType} from '../wire/message.js'
import {REFUSED} from '../wire/messages/general.js'
import type {Endpoint} from './endpoint.js'
import type {Cancel} from './timers.js'

export type Done<T> = (now: number, result: T | MusterError) => void

export interface Call<Question, Answer> {
  readonly to: Address
  readonly type: RequestType<Question, Answer>
  readonly question: Question
  readonly timeoutMs: number
}

const SILENCES: Record<Exclude<CloseReason, 'rejected'>, string> = {
  ended: 'closed the connection before it answered',
  reset: 'dropped the connection',
  refused: 'refused the connection',
  unreachable: 'cannot be reached over TCP',
  timeout: 'did not answer in time',
}

/** `NO_ANSWER` or `WRONG_KEY`. */
export function streamError(to: Address, reason: CloseReason): MusterError {
  if (reason === 'rejected') {
    return new MusterError('WRONG_KEY', `${to} rejected this key, cluster name or wire version.`, [
      'Use the same --key-file, --cluster and release of muster as that member.',
    ])
  }
  return new MusterError('NO_ANSWER', `${to} ${SILENCES[reason]}.`, [
    'Check that the member runs and that its TCP port is open; `muster doctor` tests each path.',
  ])
}

/** Asks one question on a stream of its own. */
export function call<Question, Answer>(
  endpoint: Pick<Endpoint, 'network' | 'timers'>,
  startMs: number,
  {to, type, question, timeoutMs}: Call<Question, Answer>,
  done: Done<Answer>,
): Cancel {
  const cancel = (): void => {
    cancelTimeout()
    stream.close()
  }
  const finish: Done<Answer> = (now, result) => {
    cancel()
    done(now, result)
  }
  const cancelTimeout = endpoint.timers.at(startMs + timeoutMs, (now) => finish(now, streamError(to, 'timeout')))
  const stream = endpoint.network.connect(to, {
    message(now, message) {
      if (is(message, type.answer)) finish(now, message.body)
      else if (is(message, REFUSED)) finish(now, MusterError.from(message.body))
    },
    closed: (now, reason) => finish(now, streamError(to, reason)),
  })
  stream.send(type.question, question)
  return cancel
}
