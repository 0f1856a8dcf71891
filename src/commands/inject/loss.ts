import {forFlag, InjectCommand, injectFlags, targetArg} from '../../cli/base/inject-command.js'
import {percentFlag} from '../../cli/flags/flags.js'
import {injectLoss} from '../../runtime/operations/inject.js'

export default class Loss extends InjectCommand {
  static override summary = 'Make a member lose packets for a while.'
  static override description =
    'It drops that share of the datagrams that reach it. Its TCP connections are left alone.'
  static override examples = ['<%= config.bin %> inject loss web-1 --rate 30% --for 1m']
  static override args = targetArg
  static override flags = {
    rate: percentFlag({default: 0.2, defaultHelp: async () => '20%', summary: 'The share to lose.'}),
    for: forFlag(30),
    ...injectFlags,
  }

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Loss)
    this.report(
      await injectLoss({...this.clusterOptions(flags), member: args.name, rate: flags.rate, forMs: flags.for}),
    )
  }
}
