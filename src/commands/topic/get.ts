import {MusterCommand} from '../../cli/base/muster-command.js'
import {clusterFlags, outputFlags, tableFlags, textArg} from '../../cli/flags/flags.js'
import {getTopic} from '../../runtime/operations/topic-admin.js'
import {formatTopic, maskPrimary} from '../../ui/format-topics.js'

export default class TopicGet extends MusterCommand {
  static override summary = "Show a topic's attributes, subscribers and bans."
  static override examples = ['<%= config.bin %> topic get deploys']
  static override args = {topic: textArg({description: 'The topic; an unused one shows the defaults.', required: true})}
  static override flags = {...outputFlags, ...tableFlags, ...clusterFlags}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(TopicGet)
    const details = await getTopic({...this.clusterOptions(flags), ...args})
    this.respond(flags.stable ? maskPrimary(details) : details, formatTopic)
  }
}
