import {injectFlags, targetArg} from '../../cli/base/inject-command.js'
import {MusterCommand} from '../../cli/base/muster-command.js'
import {EXIT} from '../../cli/failure.js'
import {durationFlag} from '../../cli/flags/flags.js'
import {injectRestart} from '../../runtime/operations/inject-restart.js'
import {formatRestart} from '../../ui/format-inject.js'

export default class Restart extends MusterCommand {
  static override summary = 'Restart a member with no goodbye, and report how the others caught it.'
  static override description =
    'The member closes its sockets, forgets everything and starts again as a new instance, inside the same process. Exits 2 if any other member missed it.'
  static override examples = [
    '<%= config.bin %> inject restart web-1',
    '<%= config.bin %> inject restart web-1 --hold-proclaim 1s --json',
  ]
  static override args = targetArg
  static override flags = {
    down: durationFlag({summary: 'How long its sockets stay closed (default: 50ms).'}),
    'hold-proclaim': durationFlag({
      summary: 'Keep the new run quiet this long, so that only a heartbeat can reveal it.',
    }),
    timeout: durationFlag({summary: 'How long the others then get to notice (default: 5s).'}),
    ...injectFlags,
  }
  protected override readonly notFromConfig = ['timeout']

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Restart)
    const report = await injectRestart({
      ...this.clusterOptions(flags),
      member: args.name,
      downMs: flags.down,
      holdProclaimMs: flags['hold-proclaim'],
      timeoutMs: flags.timeout,
    })
    this.respond(report, formatRestart, report.detected ? EXIT.yes : EXIT.no)
  }
}
