import {MusterError} from '../core/errors.js'
import {checkLimit} from '../core/limits.js'
import {checkName} from '../core/names.js'
import {isKey} from './fs/key-file.js'
import {readListFile} from './fs/text-file.js'

/** Checks a list of expected names. An empty one would turn every answer into a yes. */
export function checkExpected(names: readonly string[], source = 'The list of expected names'): string[] {
  if (names.length === 0) {
    throw new MusterError('EMPTY_EXPECT', `${source} names nobody.`, [
      'Name at least one member, or leave --expect out.',
    ])
  }
  const distinct = [...new Set(names)]
  checkLimit('members', distinct.length, 'The number of expected names', 'Check that this is the right list.')
  return distinct.map((name) => checkName('name', name))
}

export function splitList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean)
}

/** `NAME,…` or `@FILE`. */
export async function readExpected(text: string): Promise<string[]> {
  if (!text.startsWith('@')) return checkExpected(splitList(text), '--expect')
  const path = text.slice(1)
  const names = (await readListFile(path, 'list of expected names')).flatMap(({number, text: line}) => {
    try {
      // A key is a valid name, and would be printed as missing.
      if (isKey(line)) throw new MusterError('BAD_NAME', 'This is a cluster key, not a name.', [])
      return splitList(line).map((name) => checkName('name', name))
    } catch (error) {
      const {code, message, suggestions} = error as MusterError
      throw new MusterError(code, `${path}, line ${number}: ${message}`, ['Put one name on each line.', ...suggestions])
    }
  })
  return checkExpected(names, path)
}
