import {isUtf8} from 'node:buffer'

import type {Messages} from '../core/multicast/consumer.js'
import {printable} from './text.js'

const LF = 0x0a

/** Each payload's exact bytes and a newline, as one buffer. */
export function exactLines(batches: readonly Messages[]): Buffer {
  let size = 0
  for (const {payloads} of batches) for (const payload of payloads) size += payload.length + 1
  const output = Buffer.allocUnsafe(size)
  let at = 0
  for (const {payloads} of batches) {
    for (const payload of payloads) {
      output.set(payload, at)
      at += payload.length
      output[at++] = LF
    }
  }
  return output
}

/** For a terminal: one line each, with control characters shown as escapes. */
export function harmlessLines(batches: readonly Messages[]): string {
  return batches.flatMap(({payloads}) => payloads.map((payload) => `${printable(payload.toString())}\n`)).join('')
}

export function messageRecords({topic, sequence, publisher, redelivered, payloads}: Messages): {type: string}[] {
  return payloads.map((payload, index) => {
    const encoding = isUtf8(payload) ? 'utf8' : 'base64'
    const data = payload.toString(encoding)
    return {type: 'message', topic, sequence: sequence + index, publisher, data, encoding, redelivered}
  })
}
