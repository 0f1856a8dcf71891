import {Flags} from '@oclif/core'

import {MusterCommand} from '../cli/base/muster-command.js'
import {EXIT_BY_STATUS} from '../cli/failure.js'
import {clusterFlags, expectFlag, outputFlags} from '../cli/flags/flags.js'
import {hasTerminal, runDashboard, untilInterrupted} from '../cli/live-dashboard.js'
import {judgeHealth} from '../core/client/verdicts/health.js'
import {withClient} from '../runtime/client.js'
import {ClusterFeed} from '../runtime/dashboard/cluster-feed.js'
import {resolveExpected} from '../runtime/expect.js'
import {plainFrame} from '../ui/dashboard/frame.js'
import {maskSnapshot} from '../ui/dashboard/mask.js'

export default class Dashboard extends MusterCommand {
  static override summary = 'Watch members, topics and events live.'
  static override description = `The top line says whether all is well, and trouble sorts first. Press ? for the keys, and q to quit.

With --once, or without a terminal, it prints one plain frame; with --json, only the top line's verdict. It then exits 0 if all is well, 1 on a warning, 2 on trouble, and 3 if it cannot tell.`
  static override examples = [
    '<%= config.bin %> dashboard',
    '<%= config.bin %> dashboard --interface eth0 --expect @hosts.txt',
    '<%= config.bin %> dashboard --once',
  ]
  static override flags = {
    once: Flags.boolean({summary: 'Print one plain frame and exit.'}),
    ...expectFlag,
    ...outputFlags,
    ...clusterFlags,
  }

  async run(): Promise<void> {
    const {flags} = await this.parse(Dashboard)
    const cluster = this.clusterOptions(flags)
    const options = {...cluster, expect: await resolveExpected({...cluster, expect: flags.expect})}
    if (hasTerminal() && !flags.once && !flags.json) return runDashboard(options, untilInterrupted())

    const snapshot = await withClient(options, (client) => new ClusterFeed(client, options).readOnce())
    const health = judgeHealth(snapshot)
    this.respond(
      {cluster: snapshot.cluster, status: health.status, reasons: health.reasons},
      (_, {width}) => plainFrame(flags.stable ? maskSnapshot(snapshot) : snapshot, health, width),
      EXIT_BY_STATUS[health.status],
    )
  }
}
