import {forFlag, InjectCommand, injectFlags, targetArg} from '../../cli/base/inject-command.js'
import {injectPause} from '../../runtime/operations/inject.js'

export default class Pause extends InjectCommand {
  static override summary = "Freeze a member's process for a while."
  static override description = 'The others see it stall, and then recover. A pause cannot be ended early.'
  static override examples = ['<%= config.bin %> inject pause web-1 --for 8s']
  static override args = targetArg
  static override flags = {for: forFlag(3), ...injectFlags}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Pause)
    this.report(await injectPause({...this.clusterOptions(flags), member: args.name, forMs: flags.for}))
  }
}
