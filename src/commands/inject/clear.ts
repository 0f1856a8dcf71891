import {InjectCommand, injectFlags} from '../../cli/base/inject-command.js'
import {injectClear} from '../../runtime/operations/inject.js'

export default class Clear extends InjectCommand {
  static override summary = 'End all injected loss and partitions now.'
  static override description = 'It reaches both sides of an injected partition. Exits 1 if a member did not answer.'
  static override examples = ['<%= config.bin %> inject clear']
  static override flags = injectFlags

  async run(): Promise<void> {
    const {flags} = await this.parse(Clear)
    this.report(await injectClear(this.clusterOptions(flags)))
  }
}
