// Config that is legal, and yet unlikely to mean what it does.
import type {Failure} from '../../core/errors.js'
import type {ConfigFile} from './config-file.js'

/** Settings for which a number is only text. */
const NAMES = ['name', 'cluster']

export function misreadings({path, values, text}: ConfigFile, known: ReadonlySet<string>): Failure[] {
  const isTable = typeof values.tag === 'object' && !Array.isArray(values.tag)
  const tags = isTable ? Object.entries(values.tag as object) : []
  const warning = (message: string, remedy: string): Failure => ({
    code: 'CONFIG_DOUBTFUL',
    message: `${path}: ${message}`,
    suggestions: [remedy],
  })

  const misplaced = tags
    .filter(([key]) => known.has(key.toLowerCase().replaceAll('_', '-')))
    .map(([key]) =>
      warning(
        `"${key}" stands under [tag], so it is a tag and not a setting.`,
        `Move it above [tag]. If it is meant as a tag, write the tags as a list: tag = ["${key}=…"].`,
      ),
    )
  const texts = [...tags, ...Object.entries(values).filter(([key]) => NAMES.includes(key))]
  const altered = texts
    .filter(([key, value]) => typeof value === 'number' && !isWrittenAs(text, key, String(value)))
    .map(([key, value]) =>
      warning(`"${key}" is a number to TOML, and is read as ${value}.`, 'Put its value in quotes.'),
    )
  return [...misplaced, ...altered]
}

/** TOML turns 1.10 into 1.1, and 0x10 into 16. */
function isWrittenAs(text: string, key: string, value: string): boolean {
  const bare = text.replace(/[ \t"']/g, '')
  return bare
    .split(`${key}=${value}`)
    .slice(1)
    .some((rest) => !/^[\w.]/.test(rest))
}
