import {createReadStream} from 'node:fs'
import {buffer} from 'node:stream/consumers'

import {MusterError} from '../../core/errors.js'
import {LIMITS} from '../../core/limits.js'

/** Reads a small file that a person wrote. It may be a pipe, so its size is known only by reading. */
export async function readTextFile(path: string, what: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, {end: LIMITS.listFileBytes})).catch((cause: Error) => {
    const remedy = 'Check the path, and that this user may read it.'
    throw new MusterError('UNREADABLE_FILE', `Cannot read the ${what} ${path}: ${cause.message}.`, [remedy], {cause})
  })
  if (bytes.length > LIMITS.listFileBytes) {
    throw new MusterError('LIMIT_EXCEEDED', `The ${what} ${path} is over the limit of ${LIMITS.listFileBytes} bytes.`, [
      'Check that this is the right file.',
    ])
  }
  try {
    return new TextDecoder('utf-8', {fatal: true}).decode(bytes)
  } catch {
    throw new MusterError('UNREADABLE_FILE', `The ${what} ${path} is not UTF-8 text.`, ['Save it as UTF-8.'])
  }
}

export interface ListLine {
  readonly number: number
  readonly text: string
}

/** The lines that say something, without comments and outer spaces. */
export async function readListFile(path: string, what: string): Promise<ListLine[]> {
  return (await readTextFile(path, what))
    .split(/\r\n|[\n\r]/)
    .map((line, index) => ({number: index + 1, text: line.replace(/(^|\s)#.*/s, '').trim()}))
    .filter(({text}) => text !== '')
}
