import {fileURLToPath} from 'node:url'

import {type Interfaces, run} from '@oclif/core'

import {EXIT, failureOutput, formatAskedFor, outputFailure} from './failure.js'

/** How oclif's help, and its not-found plugin, end for a command that does not exist. */
const NOT_FOUND = /^Command .+ not found\.$|for a list of available commands\.$/s

async function explain(error: unknown, argv: readonly string[], setup: Interfaces.Options): Promise<unknown> {
  if (!(error instanceof Error && NOT_FOUND.test(error.message))) return error
  return (await import('./unknown-command.js')).unknownCommand(argv, setup)
}

/** Runs the program. Whatever goes wrong outside a command ends as it would inside one: a message, and exit 3. */
export async function main(typed: string[], root: string): Promise<void> {
  const argv = typed[0] === 'help' ? [...typed.slice(1), '--help'] : typed
  const fail = (error: unknown): void => {
    const {stream, text} = failureOutput(error, formatAskedFor(argv), 'muster --help')
    process[stream].write(`${text}\n`)
    process.exitCode = EXIT.unknown
  }
  // oclif's own listener ignores a closed pipe, and throws any other error of stdout.
  let unwritten: Error | undefined
  process.stdout.prependListener('error', (error: Error) => (unwritten = error))
  process.on('uncaughtException', (error) => {
    if (error === unwritten) process.stderr.write(`${outputFailure(error)}\n`)
    else fail(error)
    process.exit(EXIT.unknown)
  })
  process.stderr.on('error', () => {})
  // Node would exit 0 or 13 if a command were left waiting for nothing.
  const stranded = (): void => fail(new Error('the command stopped before it had an answer'))
  process.once('beforeExit', stranded)
  // muster has no plugins that a user installs, and oclif warns of a home folder in which it cannot look for them.
  const setup = {root: fileURLToPath(root), userPlugins: false}
  await run(argv, setup).catch(async (error: unknown) => fail(await explain(error, argv, setup)))
  process.off('beforeExit', stranded)
}
