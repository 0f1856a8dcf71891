import {Flags} from '@oclif/core'

import {MusterCommand} from '../../cli/base/muster-command.js'
import {EXIT_BY_STATUS} from '../../cli/failure.js'
import {
  clusterFlags,
  durationFlag,
  expectFlag,
  outputFlags,
  tableFlags,
  tagFlag,
  waitFlag,
} from '../../cli/flags/flags.js'
import {rosterTimingFlags, timingOptions} from '../../cli/flags/timing-flags.js'
import {monitoringStatus} from '../../core/client/verdicts/members.js'
import {members} from '../../runtime/operations/members.js'
import {formatMembers, membersNagios} from '../../ui/format-members.js'
import {printable} from '../../ui/text.js'

export default class Members extends MusterCommand {
  static override summary = 'List who is alive, and who has gone.'
  static override description = `Exits 0 when the conditions given (--expect, --min, --max-restarts) hold, 1 when they hold in part, 2 when they do not, and 3 when nobody answers. A stalled member is not alive.

With --format nagios and neither --expect nor --min, any stalled or failed member is a warning, and nobody alive is critical.`
  static override examples = [
    '<%= config.bin %> members',
    '<%= config.bin %> members --tag role=web --min 3 --wait 30s',
    '<%= config.bin %> members --max-restarts 3 --within 10m --format nagios',
    '<%= config.bin %> members --passive 5s --list listening',
  ]
  static override flags = {
    list: Flags.option({
      options: ['ring', 'working', 'listening'] as const,
      summary: 'The list to show (default: ring).',
    })(),
    from: Flags.string({helpValue: 'NAME', summary: "Show this member's own view."}),
    adapter: Flags.string({
      helpValue: 'NAME',
      summary: 'Show the ring of one adapter, as the answering member names it.',
    }),
    tag: tagFlag({multiple: true, summary: 'Only members with this tag.'}),
    passive: durationFlag({summary: 'Send nothing, and list those heard in this time.'}),
    min: Flags.integer({helpValue: 'N', min: 1, summary: 'Exit 1 with fewer alive, and 2 with none.'}),
    'max-restarts': Flags.integer({helpValue: 'N', min: 0, summary: 'Exit 2 if a member restarted more often.'}),
    within: durationFlag({summary: 'The period for --max-restarts (default: 10m).'}),
    format: Flags.option({
      helpGroup: 'OUTPUT',
      options: ['table', 'nagios'] as const,
      exclusive: ['json'],
      summary: 'nagios prints one line for a monitoring system.',
    })(),
    ...expectFlag,
    ...waitFlag,
    ...clusterFlags,
    ...outputFlags,
    ...tableFlags,
    ...rosterTimingFlags,
  }
  protected override readonly notFromConfig = ['tag']

  async run(): Promise<void> {
    const {flags} = await this.parse(Members)
    const conditions = {
      expect: flags.expect,
      min: flags.min,
      maxRestarts: flags['max-restarts'],
      withinMs: flags.within,
    }
    const found = await members({
      ...this.clusterOptions(flags),
      ...timingOptions(flags),
      ...conditions,
      list: flags.list,
      from: flags.from,
      adapter: flags.adapter,
      tags: Object.fromEntries(flags.tag ?? []),
      passiveMs: flags.passive,
      waitMs: flags.wait,
    })
    // Who leads and who answers first are races.
    const report = flags.stable && found.from ? {...found, from: flags.from ?? '*', leader: '*'} : found
    if (flags.format === 'nagios') {
      const status = monitoringStatus(report, conditions)
      return this.respond(report, () => membersNagios(report, status, flags.min), EXIT_BY_STATUS[status])
    }
    this.respond(report, formatMembers, EXIT_BY_STATUS[report.status])
    if (report.isolation) {
      const message = `This may not be the whole cluster: ${report.isolation}.`
      this.printWarning({code: 'ISOLATED', message, suggestions: ['Run `muster doctor` on that host.']})
    }
    if (!flags.json) for (const problem of report.problems) this.print('stderr', printable(problem))
  }
}
