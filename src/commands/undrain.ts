import {HostOrderCommand, hostOrderFlags} from '../cli/base/host-order-command.js'
import {hostsArg} from '../cli/flags/choice-flags.js'
import {undrain} from '../runtime/operations/hosts.js'

export default class Undrain extends HostOrderCommand {
  static override summary = 'End the drain of hosts before its time.'
  static override description = 'They count again at once. Exits 2 if no host matches.'
  static override examples = ['<%= config.bin %> undrain web-3', "<%= config.bin %> undrain '*'"]
  static override args = hostsArg
  static override flags = hostOrderFlags

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Undrain)
    const report = await undrain({...this.clusterOptions(flags), hosts: args.names, waitMs: flags.wait})
    this.report(
      report,
      (names) => `Undrained ${names}.`,
      (names) => `Not drained: ${names}.`,
    )
  }
}
