import {HostOrderCommand, hostOrderFlags} from '../cli/base/host-order-command.js'
import {hostsArg} from '../cli/flags/choice-flags.js'
import {retire} from '../runtime/operations/hosts.js'

export default class Retire extends HostOrderCommand {
  static override summary = 'Take hosts that are down out of the inventory.'
  static override description =
    'They no longer count in `status` or in receipts. One comes back only by running `serve` again. If any of them is running, none is retired. Exits 2 if no host matches.'
  static override examples = ['<%= config.bin %> retire web-3', "<%= config.bin %> retire 'old-*'"]
  static override args = hostsArg
  static override flags = hostOrderFlags

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Retire)
    const report = await retire({...this.clusterOptions(flags), hosts: args.names, waitMs: flags.wait})
    this.report(
      report,
      (names) => `Retired ${names}.`,
      (names) => `Retired already: ${names}.`,
    )
  }
}
