import {Flags} from '@oclif/core'

import {LIMITS} from '../core/limits.js'
import {probe} from '../runtime/topics/probe.js'
import {formatProbe, maskProbe, probeForNagios} from '../ui/format-probe.js'
import {EXIT} from './support/failure.js'
import {clusterFlags, durationFlag, expectFlag, outputFlags, tableFlags, textArg, waitFlag} from './support/flags.js'
import {MusterCommand} from './support/muster-command.js'

const STATUSES = {ok: EXIT.yes, warning: EXIT.partly, critical: EXIT.no}
const count = {min: 1, max: LIMITS.members}

export default class Probe extends MusterCommand {
  static override summary = 'Ask whether anybody is listening on a topic.'
  static override description =
    'Always a fresh poll. Exits 0 at the quorum, 1 with some answers but too few, 2 with none, and 3 if it could not ask.'
  static override examples = [
    '<%= config.bin %> probe deploys',
    '<%= config.bin %> probe deploys --quorum 3 --critical-below 2 --format nagios',
    '<%= config.bin %> probe deploys --expect web-1,web-2 --wait 30s',
  ]
  static override args = {topic: textArg({description: 'The topic to poll.', required: true})}
  static override flags = {
    quorum: Flags.integer({
      ...count,
      helpValue: 'K',
      exclusive: ['all'],
      summary: "How many must answer (default: the topic's).",
    }),
    all: Flags.boolean({summary: 'Call the roll: everybody must answer, and the missing are named.'}),
    'critical-below': Flags.integer({
      ...count,
      helpValue: 'N',
      summary: 'Exit 2 with fewer answers than this (default: 1).',
    }),
    timeout: durationFlag({summary: 'How long a poll may take (default: 2s).'}),
    ...expectFlag,
    ...waitFlag,
    format: Flags.option({options: ['table', 'nagios'] as const})({
      helpGroup: 'OUTPUT',
      exclusive: ['json'],
      summary: 'A table, or one line for a monitoring system.',
    }),
    ...outputFlags,
    ...tableFlags,
    ...clusterFlags,
  }

  protected override readonly notFromConfig = ['member', 'not-instance']

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Probe)
    const {quorum, all, expect, 'critical-below': criticalBelow} = flags
    const options = {
      topic: args.topic,
      quorum,
      all,
      expect,
      criticalBelow,
      timeoutMs: flags.timeout,
      waitMs: flags.wait,
    }
    const report = await probe({...this.clusterOptions(flags), ...options})
    this.respond(
      flags.stable ? maskProbe(report) : report,
      flags.format === 'nagios' ? (shown) => probeForNagios(shown, criticalBelow) : formatProbe,
      STATUSES[report.status],
    )
  }
}
