// Variables and the config file fill in the flags that were not given. They go through each flag's own parser, so the
// flags are the one schema.
import type {Command, Interfaces} from '@oclif/core'

import {type Failure, MusterError} from '../../core/errors.js'
import {splitNames} from '../../core/name-ranges.js'
import {splitList} from '../../runtime/expect.js'
import {findConfigFile} from '../../runtime/fs/paths.js'
import {besideConfig, type ConfigFile, readConfigFile} from './config-file.js'
import {misreadings} from './misreadings.js'

const VARIABLES = ['cluster', 'interface', 'multicast', 'peer', 'key-file', 'config', 'advertise']

type Flag = Interfaces.Flag<unknown>

export interface Layering {
  readonly command: Command
  readonly definitions: Readonly<Record<string, Flag>>
  /** What the command line gave, which this adds to. */
  readonly flags: Record<string, unknown>
  readonly given: Set<string>
  readonly notFromConfig: readonly string[]
  warn(warning: Failure): void
}

export async function fillInFlags(layering: Layering): Promise<void> {
  const {command, definitions, flags, notFromConfig, warn} = layering
  const fromVariables = VARIABLES.flatMap((name): Setting[] => {
    const source = `MUSTER_${name.toUpperCase().replace('-', '_')}`
    const text = process.env[source]?.trim()
    return text ? [{name, source, value: takesMany(definitions[name]) ? splitList(text) : text}] : []
  })
  await applyLayer(layering, fromVariables)

  if (!definitions.config) return
  const path = (flags.config as string | undefined) ?? findConfigFile('config.toml', warn)
  if (path === undefined) return
  const known = new Set(
    command.config.commands
      .filter(({flags: theirs}) => theirs.config)
      .flatMap(({flags: theirs}) => Object.keys(theirs)),
  )
  known.delete('config')
  const file = await readConfigFile(path, known)
  misreadings(file, known).forEach(warn)
  const fromFile = Object.entries(file.values)
    .filter(([name]) => !notFromConfig.includes(name))
    .map(([name, value]) => ({
      name,
      source: `${path}, key "${name}"`,
      value: adapt(file, name, definitions[name], value),
    }))
  await applyLayer(layering, fromFile)
  flags.config = path
}

interface Setting {
  readonly name: string
  readonly source: string
  readonly value: unknown
}

function takesMany(flag: Flag | undefined): boolean {
  return flag?.type === 'option' && Boolean(flag.multiple)
}

/** Turns what is natural in TOML into what the flag takes. */
function adapt(file: ConfigFile, name: string, flag: Flag | undefined, value: unknown): unknown {
  if (name === 'multicast' && value === false) return 'off'
  if (name === 'tag' && typeof value === 'object' && !Array.isArray(value)) {
    return Object.entries(value ?? {}).map(([key, text]) => (typeof text === 'object' ? text : `${key}=${text}`))
  }
  if (name === 'expect' && (typeof value === 'string' || Array.isArray(value))) {
    const entries = splitNames([value].flat().join(','))
    return entries.map((entry) => (entry.startsWith('@') ? `@${besideConfig(file, entry.slice(1))}` : entry)).join(',')
  }
  if (name === 'columns' && Array.isArray(value)) return value.join(',')
  if (typeof value !== 'string') return value
  return flag?.type === 'option' && ['PATH', 'DIR'].includes(String(flag.helpValue)) ? besideConfig(file, value) : value
}

async function applyLayer({command, definitions, flags, given}: Layering, settings: readonly Setting[]): Promise<void> {
  const excludes = (a: string, b: string): boolean => definitions[a]?.exclusive?.includes(b) ?? false
  const rivalIn = (names: Iterable<string>, name: string): string | undefined =>
    [...names].find((other) => excludes(name, other) || excludes(other, name))
  const applied: string[] = []
  for (const {name, source, value} of settings) {
    const flag = definitions[name]
    if (!flag || given.has(name) || rivalIn(given, name)) continue
    try {
      flags[name] = await parseSetting(command, flag, value)
      if (flags[name] === false) continue
      const rival = rivalIn(applied, name)
      if (rival) throw new MusterError('BAD_CONFIG', `It contradicts "${rival}".`, ['Keep one of the two.'])
      applied.push(name)
    } catch (error) {
      const {message, suggestions = [`See \`muster ${command.id?.replace(':', ' ')} --help\` for --${name}.`]} =
        error as Partial<MusterError>
      throw new MusterError('BAD_CONFIG', `${source}: ${message}`, suggestions, {cause: error})
    }
  }
  for (const name of applied) given.add(name)
}

async function parseSetting(command: Command, flag: Flag, value: unknown): Promise<unknown> {
  if (flag.type === 'boolean') {
    if (typeof value !== 'boolean') throw new Error('Expected true or false, without quotes.')
    return value
  }
  const parseOne = (item: unknown): Promise<unknown> => {
    if (typeof item !== 'string' && typeof item !== 'number') throw new Error('Expected text in quotes, or a number.')
    // TOML hands over 0o640 as 416, and 640 as 640.
    if (flag.helpValue === 'MODE' && typeof item === 'number') throw new Error('Put the mode in quotes, like "0640".')
    const text = String(item).trim()
    if (flag.options && !flag.options.includes(text)) throw new Error(`Expected one of ${flag.options.join(', ')}.`)
    return flag.parse(text, command as Parameters<typeof flag.parse>[1], flag)
  }
  return flag.multiple ? Promise.all([value].flat().map(parseOne)) : parseOne(value)
}
