import {existsSync} from 'node:fs'

import {MusterError} from '../core/errors.js'
import {checkLimit} from '../core/limits.js'
import {checkEntry, expectedNames, isPlainName} from '../core/name-lists.js'
import {splitNames} from '../core/name-ranges.js'
import {withClient} from './client.js'
import {isKey} from './fs/key-file.js'
import {readListFile} from './fs/text-file.js'
import type {ClusterOptions} from './setup.js'

/** Checks a list of expected names and ranges. An empty one would turn every answer into a yes. */
export function checkExpected(entries: readonly string[], source = 'The list of expected names'): string[] {
  if (entries.length === 0) {
    throw new MusterError('EMPTY_EXPECT', `${source} names nobody.`, [
      'Name at least one member, or leave --expect out.',
    ])
  }
  const distinct = [...new Set(entries)]
  checkLimit('members', distinct.length, 'The number of expected names', 'Check that this is the right list.')
  return distinct.map(checkEntry)
}

/** The names that `expect` means. Only if it has more than plain names is the cluster asked who bears which. */
export async function resolveExpected(
  options: ClusterOptions & {readonly expect?: readonly string[]},
): Promise<string[] | undefined> {
  const entries = options.expect && checkExpected(options.expect)
  if (!entries || entries.every(isPlainName)) return entries
  // Whatever keeps this from working also meets the question that follows, which reports it.
  const quiet = {...options, onWarning: undefined}
  const list = await withClient(quiet, (client) => client.askMemberList()).catch(() => ({members: [], departed: []}))
  return expectedNames(entries, new Set([...list.members, ...list.departed].map(({name}) => name)))
}

export function splitList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean)
}

/** The entries of a comma-separated list, with those of each `@FILE` in its place. */
export async function readNames(text: string): Promise<string[]> {
  // A path may hold a comma.
  const entries = text.startsWith('@') && existsSync(text.slice(1)) ? [text] : splitNames(text)
  const read = entries.map((entry) => (entry.startsWith('@') ? readNamesFile(entry.slice(1)) : [entry]))
  return (await Promise.all(read)).flat()
}

export async function readExpected(text: string): Promise<string[]> {
  return checkExpected(await readNames(text), '--expect')
}

async function readNamesFile(path: string): Promise<string[]> {
  const entries = (await readListFile(path, 'list of names')).flatMap(({number, text: line}) => {
    try {
      // A key is a valid name, and would be printed as missing.
      if (isKey(line)) throw new MusterError('BAD_NAME', 'This is a cluster key, not a name.', [])
      return splitNames(line).map(checkEntry)
    } catch (error) {
      const {code, message, suggestions} = error as MusterError
      throw new MusterError(code, `${path}, line ${number}: ${message}`, ['Put one name on each line.', ...suggestions])
    }
  })
  return checkExpected(entries, path)
}
