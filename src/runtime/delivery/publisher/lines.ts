import {MusterError} from '../../../core/errors.js'
import {LIMITS} from '../../../core/limits.js'

const LF = 0x0a

/**
 * Splits bytes at LF alone, and yields the lines that each block completes. A last line needs no LF.
 * An overlong line is refused as soon as it passes the limit, after all the lines before it.
 */
export async function* splitLines(source: AsyncIterable<Uint8Array | string>): AsyncGenerator<Uint8Array[]> {
  let head: Uint8Array[] = []
  let headBytes = 0
  let lineNumber = 1
  for await (const input of source) {
    const block = typeof input === 'string' ? Buffer.from(input) : input
    const lines: Uint8Array[] = []
    for (let start = 0; start < block.length;) {
      const lf = block.indexOf(LF, start)
      const part = block.subarray(start, lf < 0 ? block.length : lf)
      if (headBytes + part.length > LIMITS.messageBytes) {
        yield lines
        throw tooLong(lineNumber)
      }
      if (lf < 0) {
        head.push(Buffer.from(part))
        headBytes += part.length
        break
      }
      lines.push(headBytes === 0 ? part : Buffer.concat([...head, part]))
      if (headBytes > 0) [head, headBytes] = [[], 0]
      lineNumber++
      start = lf + 1
    }
    yield lines
  }
  if (headBytes > 0) yield [Buffer.concat(head)]
}

function tooLong(lineNumber: number): MusterError {
  return new MusterError(
    'LIMIT_EXCEEDED',
    `Line ${lineNumber} is longer than a message may be; the limit is ${LIMITS.messageBytes} bytes.`,
    ['Send it as a file, with --file.'],
  )
}
