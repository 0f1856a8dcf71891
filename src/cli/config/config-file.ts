import {dirname, resolve} from 'node:path'

import {MusterError} from '../../core/errors.js'
import {homeFolder} from '../../runtime/fs/paths.js'
import {readTextFile} from '../../runtime/fs/text-file.js'

export interface ConfigFile {
  readonly path: string
  readonly text: string
  readonly values: Readonly<Record<string, unknown>>
}

/** `known` has the flags of every command, since one file serves them all. */
export async function readConfigFile(path: string, known: ReadonlySet<string>): Promise<ConfigFile> {
  const [text, {parse, TomlError}] = await Promise.all([readTextFile(path, 'config file'), import('smol-toml')])
  let values: ConfigFile['values']
  try {
    values = parse(text)
  } catch (error) {
    if (!(error instanceof TomlError)) throw error
    // The rest of the message quotes the file, which may be a key file given by mistake.
    const [problem] = error.message.split('\n')
    const isPasted = /[\u00a0‘’“”]/.test(text.split('\n')[error.line - 1] ?? '')
    throw new MusterError('BAD_CONFIG', `${path}, line ${error.line}, column ${error.column}: ${problem}.`, [
      ...(isPasted ? ['That line has a no-break space or a curly quote, as pasted text does. Type it again.'] : []),
      'Write each setting once, as key = "value"; text and durations need quotes.',
    ])
  }
  const unknown = Object.keys(values).find((key) => !known.has(key))
  if (unknown === undefined) return {path, text, values}
  const {closest} = await import('fastest-levenshtein')
  if (typeof values[unknown] === 'object' && !Array.isArray(values[unknown])) {
    throw new MusterError('BAD_CONFIG', `${path}: [${unknown}] is not a section.`, [
      'Put its keys at the top of the file: each command takes those that it knows. The only section is [tag].',
    ])
  }
  const typed = unknown.toLowerCase()
  // By edit distance alone, "key" is nearer to "peer" than to "key-file".
  const nearest = [...known].find((key) => key.startsWith(`${typed}-`)) ?? closest(typed, [...known])
  throw new MusterError('BAD_CONFIG', `${path}: "${unknown}" is not a setting.`, [
    `Did you mean "${nearest}"? Keys are the flags' names, without the leading dashes.`,
  ])
}

/** No shell reads this file, so `~/` is expanded here. */
export function besideConfig({path}: ConfigFile, relative: string): string {
  if (!relative.startsWith('~/')) return resolve(dirname(path), relative)
  const home = homeFolder()
  if (home) return resolve(home, `.${relative.slice(1)}`)
  throw new MusterError('BAD_CONFIG', `${path}: this user has no home folder for ${relative}.`, [
    'Write the whole path.',
  ])
}
