import {forFlag, InjectCommand, injectFlags, targetArg} from '../../cli/base/inject-command.js'
import {injectPartition} from '../../runtime/operations/inject.js'

export default class Partition extends InjectCommand {
  static override summary = 'Cut some members off from the rest for a while.'
  static override description =
    'Each side carries on by itself, and they merge afterwards. Clients still reach both: see either with `members --from NAME`.'
  static override examples = ['<%= config.bin %> inject partition web-1 web-2 --for 30s']
  static override strict = false
  static override args = targetArg
  static override flags = {for: forFlag(10), ...injectFlags}

  async run(): Promise<void> {
    const {argv, flags} = await this.parse(Partition)
    this.report(await injectPartition({...this.clusterOptions(flags), members: argv as string[], forMs: flags.for}))
  }
}
