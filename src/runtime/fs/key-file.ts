import {randomBytes} from 'node:crypto'
import {stat} from 'node:fs/promises'
import {dirname} from 'node:path'

import {type Failure, MusterError} from '../../core/errors.js'
import {checkLimit} from '../../core/limits.js'
import {KEY_BYTES} from '../../core/wire/crypto/keyring.js'
import {writeAtomically} from './atomic-write.js'
import {findConfigFile, userConfigPath} from './paths.js'
import {readListFile} from './text-file.js'

export function isKey(text: string): boolean {
  return /^[\d+/A-Za-z]{43}=$/.test(text)
}

/** A new cluster key, as a line for a key file. */
export function generateKey(): string {
  return randomBytes(KEY_BYTES).toString('base64')
}

function howToMakeKey(path: string): string[] {
  return [
    `Make one: mkdir -p ${dirname(path)} && (umask 077; muster keygen > ${path})`,
    'Copy that same file to every host of the cluster, for example with scp -p.',
  ]
}

/** The path of the key file. On loopback a missing one is made. */
export async function findKeyFile(
  given: string | undefined,
  loopback: boolean,
  warn: (warning: Failure) => void,
): Promise<string> {
  if (given && isKey(given)) {
    // Taken as a path it would be quoted in errors, and on loopback become the name of a new key's file.
    throw new MusterError('BAD_KEY', '--key-file takes the path of a file, and was given a key.', [
      'Put the key in a file of mode 0600, and name that file.',
    ])
  }
  const path = given ?? findConfigFile('key') ?? userConfigPath('key')
  const missing = await stat(path).then(
    () => false,
    (error: NodeJS.ErrnoException) => error.code === 'ENOENT',
  )
  if (!missing) return path
  if (!loopback) throw new MusterError('NO_KEY', `There is no key file at ${path}.`, howToMakeKey(path))
  await createKeyFile(path).catch((cause: Error) => {
    const remedy = 'Name a place that this user may write with --key-file.'
    throw new MusterError('NO_KEY', `Cannot make the key file ${path}: ${cause.message}.`, [remedy], {cause})
  })
  // A mistyped path would otherwise show only as a wrong key.
  if (given)
    warn({
      code: 'KEY_MADE',
      message: `There was no key file at ${path}, so one was made.`,
      suggestions: ['To join a running cluster, name its key file instead.'],
    })
  return path
}

/** It never replaces a file, so processes that start at once all read the winner's key. */
async function createKeyFile(path: string): Promise<void> {
  try {
    await writeAtomically(path, `${generateKey()}\n`, {mode: 0o600, folderMode: 0o700, replace: false})
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
}

/** No message here quotes the file: a line that is almost a key is almost a secret. */
export async function readKeys(path: string, warn: (warning: Failure) => void): Promise<Buffer[]> {
  const lines = await readListFile(path, 'key file')
  if (lines.length === 0) throw new MusterError('BAD_KEY', `The key file ${path} holds no key.`, howToMakeKey(path))
  checkLimit('keys', lines.length, `The number of keys in ${path}`, 'Drop the keys that are no longer in use.')
  const bad = lines.find(({text}) => !isKey(text))
  if (bad) {
    throw new MusterError('BAD_KEY', `Line ${bad.number} of the key file ${path} is not a key.`, [
      'Put one key on each line, as `muster keygen` prints it: 44 characters of base64, the last one "=".',
    ])
  }
  const stats = await stat(path)
  if (stats.isFile() && stats.mode & 0o004) {
    warn({
      code: 'KEY_EXPOSED',
      message: `Other users can read the key file ${path}.`,
      suggestions: [`chmod 600 ${path}`],
    })
  }
  return lines.map(({text}) => Buffer.from(text, 'base64'))
}
