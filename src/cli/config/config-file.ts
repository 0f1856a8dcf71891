import {readdir} from 'node:fs/promises'
import {dirname, join, resolve} from 'node:path'

import {MusterError} from '../../core/errors.js'
import {homeFolder} from '../../runtime/fs/paths.js'
import {readTextFile} from '../../runtime/fs/text-file.js'

export interface ConfigFile {
  readonly path: string
  readonly text: string
  readonly values: Readonly<Record<string, unknown>>
}

/** A `[service.NAME]` or a `[topic.NAME]`. */
export interface Section {
  readonly file: ConfigFile
  readonly kind: (typeof SECTION_KINDS)[number]
  readonly name: string
  /** As it is written. */
  readonly label: string
  readonly values: Readonly<Record<string, unknown>>
}

export interface Config {
  /** Their `values` are what stands outside those sections. */
  readonly files: readonly ConfigFile[]
  readonly sections: readonly Section[]
}

export const DROP_IN_FOLDER = 'conf.d'
const SECTION_KINDS = ['service', 'topic'] as const

export function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date)
}

/**
 * Reads the config file, if there is one, and then `*.toml` in the folder of drop-ins. Those add to it and never override.
 * `known` has the flags of every command, since one config serves them all.
 */
export async function readConfig(
  path: string | undefined,
  dropIns: string,
  known: ReadonlySet<string>,
): Promise<Config> {
  const files: ConfigFile[] = []
  const sections: Section[] = []
  const setIn = new Map<string, string>()
  for (const next of new Set([...(path === undefined ? [] : [path]), ...(await listDropIns(dropIns, path))])) {
    const whole = await readConfigFile(next)
    const isSection = ([key, value]: [string, unknown]): boolean =>
      SECTION_KINDS.some((kind) => kind === key) && isTable(value)
    const file = {
      ...whole,
      values: Object.fromEntries(Object.entries(whole.values).filter((entry) => !isSection(entry))),
    }
    await refuseUnknownKey(file.path, file.values, known)
    const own = sectionsOf(whole)
    const keys = Object.entries(file.values).flatMap(([key, value]) =>
      key !== 'tag' ? [`"${key}"`] : tagKeysOf(value).map((tag) => `the tag "${tag}"`),
    )
    for (const what of new Set([...keys, ...own.map(({label}) => label)])) {
      const earlier = setIn.get(what)
      if (earlier)
        throw new MusterError('BAD_CONFIG', `${next}: ${what} is already set in ${earlier}.`, ['Keep one of the two.'])
      setIn.set(what, next)
    }
    files.push(file)
    sections.push(...own)
  }
  return {files, sections}
}

async function listDropIns(folder: string, main: string | undefined): Promise<string[]> {
  const names = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return []
    throw new MusterError('UNREADABLE_FILE', `Cannot list ${folder}: ${error.message}.`, ['Check its owner and mode.'])
  })
  // Editors and package managers leave hidden files behind.
  const paths = names
    .filter((name) => name.endsWith('.toml') && !name.startsWith('.'))
    .map((name) => join(folder, name))
  return paths.filter((path) => main === undefined || resolve(path) !== resolve(main)).sort()
}

function tagKeysOf(value: unknown): string[] {
  return isTable(value) ? Object.keys(value) : [value].flat().map((tag) => String(tag).split('=')[0]!.trim())
}

function sectionsOf(file: ConfigFile): Section[] {
  return SECTION_KINDS.flatMap((kind) => {
    const table = file.values[kind]
    return Object.entries(isTable(table) ? table : {}).map(([name, values]) => {
      const label = `[${kind}.${/^[\w-]+$/.test(name) ? name : JSON.stringify(name)}]`
      if (isTable(values)) return {file, kind, name, label, values}
      throw new MusterError('BAD_CONFIG', `${file.path}, [${kind}], key "${name}": it belongs to no ${kind}.`, [
        `Give each ${kind} a section of its own, headed [${kind}.NAME] in single brackets.`,
      ])
    })
  })
}

async function readConfigFile(path: string): Promise<ConfigFile> {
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
  return {path, text, values}
}

/** `where` names the file, and the section if `values` is one. */
export async function refuseUnknownKey(
  where: string,
  values: Readonly<Record<string, unknown>>,
  known: ReadonlySet<string>,
  section?: Section,
): Promise<void> {
  const unknown = Object.keys(values).find((key) => !known.has(key))
  if (unknown === undefined) return
  const refuse = (problem: string, remedy: string): never => {
    throw new MusterError('BAD_CONFIG', `${where}: ${problem}.`, [remedy])
  }
  if (section && isTable(values[unknown])) {
    refuse(
      `"${unknown}" is not a setting`,
      `A name with a dot needs quotes: [${section.kind}."${section.name}.${unknown}"].`,
    )
  }
  if (isTable(values[unknown]) || SECTION_KINDS.some((kind) => kind === unknown)) {
    refuse(
      `[${unknown}] is not a section`,
      'The sections are [tag], [service.NAME] and [topic.NAME]. Other keys go at the top of the file, where each command takes those that it knows.',
    )
  }
  const {closest} = await import('fastest-levenshtein')
  const typed = unknown.toLowerCase()
  // By edit distance alone, "key" is nearer to "peer" than to "key-file".
  const nearest = [...known].find((key) => key.startsWith(`${typed}-`)) ?? closest(typed, [...known])
  const rule = section
    ? `A ${section.kind} takes ${[...known].join(', ')}. Other keys go above the first section.`
    : "Keys are the flags' names, without the leading dashes."
  refuse(`"${unknown}" is not a setting`, `Did you mean "${nearest}"? ${rule}`)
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
