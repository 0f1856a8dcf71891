// Makes docs/commands.md from the built commands. A test fails when the page is stale.
import {writeFileSync} from 'node:fs'
import {fileURLToPath} from 'node:url'

import {Config} from '@oclif/core'
import {format, resolveConfig} from 'prettier'

const ROOT = fileURLToPath(new URL('..', import.meta.url))
export const PAGE = fileURLToPath(new URL('../docs/commands.md', import.meta.url))

/** Groups of flags that mean the same everywhere, and are described once. */
const SHARED = {CLUSTER: 'Cluster flags', OUTPUT: 'Output flags', MEMBER: 'Member flags', TIMING: 'Timing flags'}

const INTRO = `# Commands

<!-- Made by \`npm run docs\` from the commands themselves. -->

\`muster COMMAND --help\` prints the same. [Configuration](configuration.md) has the variables, the config file and the exit statuses.`

/** From the code, not from the manifest, which may itself be stale. */
export async function loadCommands() {
  const config = await Config.load({root: ROOT, ignoreManifest: true})
  return config.commands
    .filter(({pluginType, pluginName}) => pluginType === 'core' && pluginName === config.name)
    .sort((a, b) => (a.id < b.id ? -1 : 1))
}

export const nameOf = ({id}) => id.replaceAll(':', ' ')
const link = (title) => `[${title}](#${title.toLowerCase().replaceAll(' ', '-')})`
const prose = (text = '') => text.replace(/(`[^`]*`)|[*_<]/g, (found, code) => code ?? `\\${found}`)
const table = (header, rows) =>
  [header, header.map(() => '-'), ...rows]
    .map((cells) => `|${cells.map((cell) => cell.replaceAll('|', '\\|')).join('|')}|`)
    .join('\n')

function flagRow({name, type, options, helpValue, multiple, summary, description, default: preset}) {
  const value = type === 'boolean' ? '' : ` ${options?.join('|') ?? helpValue ?? 'VALUE'}`
  return [
    `\`--${name}${value}\`${multiple ? ' (repeats)' : ''}`,
    prose(summary ?? description) + (preset ? ` Default: ${preset}.` : ''),
  ]
}

const isShared = ({helpGroup, name}) => helpGroup in SHARED && name !== 'format'

function section(command, sharedFlags) {
  const flags = Object.values(command.flags)
  const args = Object.values(command.args)
  const label = ({name}) => name.toUpperCase()
  const usage =
    command.usage ??
    [
      nameOf(command),
      ...args.map((arg) => (arg.required ? label(arg) : `[${label(arg)}]`) + (command.strict ? '' : '...')),
      '[FLAGS]',
    ].join(' ')
  const rows = [
    ...args.map((arg) => [`\`${label(arg)}\``, prose(arg.description)]),
    ...flags.filter((flag) => !isShared(flag)).map(flagRow),
  ]
  const groups = Object.entries(SHARED).flatMap(([group, title]) => {
    const taken = flags.filter((flag) => isShared(flag) && flag.helpGroup === group)
    const some =
      taken.length < sharedFlags[group].length ? ` (${taken.map(({name}) => `\`--${name}\``).join(', ')})` : ''
    return taken.length > 0 ? [link(title.toLowerCase()) + some] : []
  })
  const examples = command.examples.map((example) =>
    example.command ? `# ${example.description}\n${example.command}` : example,
  )
  return [
    `## ${nameOf(command)}`,
    [usage]
      .flat()
      .map((line) => `\`muster ${line}\``)
      .join(', or '),
    prose(command.summary),
    prose(command.description),
    rows.length > 0 && table(['argument or flag', 'meaning'], rows),
    groups.length > 0 && `Also takes the ${groups.join(', ')}.`,
    `\`\`\`sh\n${examples.join('\n').replaceAll('<%= config.bin %>', 'muster')}\n\`\`\``,
  ]
}

export async function commandsPage() {
  const commands = await loadCommands()
  const everyFlag = commands.flatMap(({flags}) => Object.values(flags)).filter(isShared)
  const inGroup = (group) => [
    ...new Map(everyFlag.filter(({helpGroup}) => helpGroup === group).map((flag) => [flag.name, flag])).values(),
  ]
  const sharedFlags = Object.fromEntries(Object.keys(SHARED).map((group) => [group, inGroup(group)]))
  const blocks = [
    INTRO,
    table(
      ['command', 'does'],
      commands.map((command) => [link(nameOf(command)), prose(command.summary)]),
    ),
    ...commands.flatMap((command) => section(command, sharedFlags)),
    ...Object.entries(SHARED).flatMap(([group, title]) => [
      `## ${title}`,
      table(['flag', 'meaning'], sharedFlags[group].map(flagRow)),
    ]),
  ]
  return format(blocks.filter(Boolean).join('\n\n'), {...(await resolveConfig(PAGE)), filepath: PAGE})
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, await commandsPage())
