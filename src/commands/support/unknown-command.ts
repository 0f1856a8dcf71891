import {Config} from '@oclif/core'
import {distance} from 'fastest-levenshtein'

import {MusterError} from '../../core/errors.js'

/** Only suggests. oclif's not-found plugin offers to run its guess, and the guess may be `inject crash`. */
export async function unknownCommand(id: string, root: string): Promise<MusterError> {
  const typed = id.split(':')
  const {commands, topics} = await Config.load(root)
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
