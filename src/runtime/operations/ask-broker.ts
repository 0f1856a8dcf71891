import {setTimeout as sleep} from 'node:timers/promises'

import type {RequestType} from '../../core/wire/message.js'
import {REGISTRATION_GRACE_MS} from '../../core/wire/messages/topics.js'
import {type Client, hasCode} from '../client.js'
import {monotonicMs} from '../net/driver.js'

const RETRY_MS = 50

/** Asks the active broker. One that has just taken over is given the time that it gives its subscribers. */
export async function askBroker<Question, Answer>(
  client: Client,
  type: RequestType<Question, Answer>,
  question: Question,
  timeoutMs?: number,
): Promise<Answer> {
  const giveUpAtMs = monotonicMs() + REGISTRATION_GRACE_MS + 1000
  for (;;) {
    try {
      return await client.ask('broker', type, question, timeoutMs)
    } catch (error) {
      if (!hasCode(error, 'NOT_SERVED') || monotonicMs() >= giveUpAtMs) throw error
    }
    await sleep(RETRY_MS)
  }
}
