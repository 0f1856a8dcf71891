import {Config, type Interfaces} from '@oclif/core'
import {distance} from 'fastest-levenshtein'

import {MusterError} from '../core/errors.js'

/** oclif's not-found plugin makes its suggestion on a terminal alone, so a script's log gets one here. */
export async function unknownCommand(argv: readonly string[], setup: Interfaces.Options): Promise<MusterError> {
  const flagAt = argv.findIndex((word, index) => index > 0 && word.startsWith('-'))
  const typed = flagAt < 0 ? argv : argv.slice(0, flagAt)
  const {commands, topics} = await Config.load(setup)
  const names = [...commands, ...topics].flatMap((entry) => (entry.hidden ? [] : 'id' in entry ? entry.id : entry.name))
  const guesses = names.map((name) => {
    const words = name.split(':')
    // Words beyond the command's own are its arguments.
    const meant = typed.slice(0, words.length).join(':')
    return {words, edits: distance(meant, name), length: name.length}
  })
  const [best] = guesses
    .filter(({edits, length}) => edits > 0 && edits <= length / 2)
    .sort((a, b) => a.edits - b.edits || b.length - a.length)
  return new MusterError('BAD_USAGE', `"${typed.join(' ')}" is not a command.`, [
    ...(best ? [`Did you mean \`muster ${best.words.join(' ')}\`?`] : []),
    'See `muster --help`.',
  ])
}
