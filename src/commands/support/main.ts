import {run} from '@oclif/core'

import {EXIT, failureOutput, formatAskedFor, outputFailure} from './failure.js'

async function explain(error: unknown, root: string): Promise<unknown> {
  const id = error instanceof Error ? /^command (.+) not found\.?$/is.exec(error.message)?.[1] : undefined
  return id === undefined ? error : (await import('./unknown-command.js')).unknownCommand(id, root)
}

/** Runs the program. Whatever goes wrong outside a command ends as it would inside one: a message, and exit 3. */
export async function main(argv: string[], root: string): Promise<void> {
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
  await run(argv, root).catch(async (error: unknown) => fail(await explain(error, root)))
  process.off('beforeExit', stranded)
}
