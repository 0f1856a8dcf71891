import type {Status} from '../core/client/verdicts/status.js'
import type {DeliveryStatus} from '../core/delivery/api.js'
import {type Failure, MusterError} from '../core/errors.js'
import {lacksDescriptors, OUT_OF_DESCRIPTORS} from '../runtime/process/descriptor-watch.js'
import {formatFailure, printable, toJson, wantsColour} from '../ui/text.js'

/** The statuses of monitoring plugins. */
export const EXIT = {yes: 0, partly: 1, no: 2, unknown: 3} as const
export type ExitStatus = (typeof EXIT)[keyof typeof EXIT]

/** For the status of a check, and for that of a receipt. */
export const EXIT_BY_STATUS: Readonly<Record<Status | DeliveryStatus, ExitStatus>> = {
  ok: EXIT.yes,
  complete: EXIT.yes,
  sent: EXIT.yes,
  warning: EXIT.partly,
  partial: EXIT.partly,
  critical: EXIT.no,
  undelivered: EXIT.no,
  unknown: EXIT.unknown,
}

export type FailureFormat = 'text' | 'json' | 'nagios'

/** For a failure that comes before the flags are parsed. */
export function formatAskedFor(argv: readonly string[]): FailureFormat {
  const flags = argv.includes('--') ? argv.slice(0, argv.indexOf('--')) : argv
  if (flags.includes('--json')) return 'json'
  return flags.some((flag, at) => flag === '--format=nagios' || (flag === '--format' && flags[at + 1] === 'nagios'))
    ? 'nagios'
    : 'text'
}

function describe(error: unknown, help: string): Failure {
  // oclif rewrites the message of whatever a flag's parser throws, over several lines.
  const oneLine = (message: string): string =>
    message
      .replace('See more help with --help', '')
      .replace(/^Parsing (\S+) \n\t/, '$1: ')
      .replace(/\s*\n\s*/g, ' ')
      .trim()
  if (lacksDescriptors(error)) return OUT_OF_DESCRIPTORS
  if (error instanceof MusterError) {
    return {...error.toJSON(), message: error.message.startsWith('Parsing --') ? oneLine(error.message) : error.message}
  }
  // Not `instanceof`: plugins bring a copy of oclif of their own.
  if (error instanceof Error && 'oclif' in error)
    return {code: 'BAD_USAGE', message: oneLine(error.message), suggestions: [`See \`${help}\`.`]}
  if (process.env.MUSTER_DEBUG) console.error(error)
  return {
    code: 'BUG',
    message: `muster met a fault of its own: ${error instanceof Error ? error.message : String(error)}`,
    suggestions: ['Run it again with MUSTER_DEBUG=1, and report the trace that it prints.'],
  }
}

/** For a write to stdout that failed, as on a full disk. It cannot be told on stdout, whatever the format. */
export function outputFailure(error: Error): string {
  const message = `The output was not written: ${error.message}.`
  const failure = {
    code: 'WRITE_FAILED',
    message,
    suggestions: ['Make room, or redirect it, and run the command again.'],
  }
  return formatFailure('error', failure, wantsColour(process.stderr))
}

/** Where scripts read the result, a failure is the result. */
export function failureOutput(
  error: unknown,
  format: FailureFormat,
  help: string,
): {stream: 'stdout' | 'stderr'; text: string} {
  const failure = describe(error, help)
  if (format === 'text') return {stream: 'stderr', text: formatFailure('error', failure, wantsColour(process.stderr))}
  if (format === 'json') return {stream: 'stdout', text: toJson({error: failure})}
  // A bar would start the performance data.
  return {stream: 'stdout', text: `MUSTER UNKNOWN - ${printable(failure.message).replaceAll('|', '¦')}`}
}
