import type {Gap, Refusal} from '../../../core/delivery/api.js'
import {guardCallbacks} from '../../callbacks.js'
import type {Member} from '../../member.js'
import type {InboxListener, Message, SavedFile} from './inbox.js'
import {startSubscriber, type SubscriberOptions} from './subscriber.js'

/**
 * Handlers run one at a time, in order, and a promise that one returns is awaited. Returning makes the message
 * processed; throwing puts this subscriber in the receipt as `handler-failed`.
 */
export interface SubscribeOptions extends SubscriberOptions {
  /** Without it messages are refused, and their receipts say so. */
  readonly onMessage?: (message: Message) => unknown
  /** Called once the file is verified and in place under `saveTo`. */
  readonly onFile?: (file: SavedFile) => unknown
  /** Messages that this subscriber will never get. By default, a warning. */
  readonly onGap?: (gap: Gap) => unknown
}

/** Joins the cluster as a subscriber. Resolves once a broker has admitted it to every topic, or it has left. */
export async function subscribe(topics: string | readonly string[], given: SubscribeOptions): Promise<Member> {
  const options = guardCallbacks(given)
  const waiting = new Set([topics].flat())
  let admit: () => void
  const admitted = new Promise<void>((resolve) => (admit = resolve))
  const {member, closed} = await startSubscriber([...waiting], callbacks(options), {
    ...options,
    onSubscribed(topic) {
      queueMicrotask(() => options.onSubscribed?.(topic))
      if (waiting.delete(topic) && waiting.size === 0) admit()
    },
  })
  await Promise.race([admitted, closed])
  return member
}

export function gapWarning({topic, from, to}: Gap): {code: string; message: string; suggestions: string[]} {
  const lost =
    to === from
      ? `message ${from}`
      : to === null
        ? `an unknown number of messages, from ${from},`
        : `messages ${from} to ${to}`
  return {
    code: 'GAP',
    message: `This subscriber has missed ${lost} on ${topic}.`,
    suggestions: [
      'Publish them again if they matter.',
      'If this subscriber was up but slow, raise ack-timeout with `muster topic set`.',
    ],
  }
}

export function callbacks({onMessage = takeNoMessages, onFile, onGap, onWarning}: SubscribeOptions): InboxListener {
  return {
    message: (message) => attempt(() => onMessage(message)),
    file: (file) => attempt(() => onFile?.(file)),
    async gap(gap) {
      if (!onGap || (await attempt(() => onGap(gap)))) onWarning?.(gapWarning(gap))
    },
    // These handlers have no time limit of their own, so the topic's ack-timeout applies.
    isWorking: () => false,
  }
}

function takeNoMessages(): never {
  throw new Error('the subscriber takes no messages; give it onMessage')
}

async function attempt(handler: () => unknown): Promise<Refusal | undefined> {
  try {
    await handler()
    return undefined
  } catch (error) {
    return {reason: 'handler-failed', exitCode: null, stderrTail: String(error)}
  }
}
