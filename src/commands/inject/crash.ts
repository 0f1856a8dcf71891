import {InjectCommand, injectFlags, targetArg} from '../../cli/base/inject-command.js'
import {injectCrash} from '../../runtime/operations/inject.js'

export default class Crash extends InjectCommand {
  static override summary = "Kill a member's process, to try its supervisor."
  static override description = 'The process dies as if by kill -9. Nothing in muster starts it again.'
  static override examples = ['<%= config.bin %> inject crash web-1']
  static override args = targetArg
  static override flags = injectFlags

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Crash)
    this.report(await injectCrash({...this.clusterOptions(flags), member: args.name}))
  }
}
