import type {Endpoint} from '../../node/endpoint.js'
import type {Address} from '../../wire/address.js'
import {is} from '../../wire/message.js'
import {LEAVE, LEAVING, LEFT} from '../../wire/messages/topics.js'

/** A broker that does not even note a goodbye is not waited for. */
const LEAVE_NOTED_MS = 1000
const LEAVE_FINISHED_MS = 60_000

/** `noted`: the broker has the goodbye, so it aims nothing new at this subscriber. */
export type LeaveDone = (now: number, noted: boolean) => void

/** Leaves those topics, or else all, once what is in flight is complete. Returns a function that stops waiting. */
export function leaveTopics(
  endpoint: Pick<Endpoint, 'instance' | 'network' | 'timers'>,
  startMs: number,
  {broker, topics}: {readonly broker: Address; readonly topics?: readonly string[]},
  done: LeaveDone,
): (now: number) => void {
  let noted = false
  const finish = (now: number): void => {
    cancelTimer()
    stream.close()
    done(now, noted)
  }
  let cancelTimer = endpoint.timers.at(startMs + LEAVE_NOTED_MS, finish)
  const stream = endpoint.network.connect(broker, {
    message(now, message) {
      if (is(message, LEFT)) return finish(now)
      if (!is(message, LEAVING)) return
      noted = true
      cancelTimer()
      cancelTimer = endpoint.timers.at(now + LEAVE_FINISHED_MS, finish)
    },
    closed: finish,
  })
  stream.send(LEAVE, {instance: endpoint.instance, topics})
  return finish
}
