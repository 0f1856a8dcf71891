import {MusterCommand} from '../../cli/base/muster-command.js'
import {clusterFlags, outputFlags, tableFlags} from '../../cli/flags/flags.js'
import {listTopics} from '../../runtime/operations/topic-admin.js'
import {formatTopicList, maskTopicList} from '../../ui/format-topics.js'

export default class TopicList extends MusterCommand {
  static override summary = 'List the topics, with their subscribers and their last poll.'
  static override description =
    'ANSWERED is the answers to the last poll, over its quorum. With --columns there are also address, messages, and the worst lag and loss.'
  static override examples = ['<%= config.bin %> topic list', '<%= config.bin %> topic list --columns topic,lag,loss']
  static override flags = {...outputFlags, ...tableFlags, ...clusterFlags}

  async run(): Promise<void> {
    const {flags} = await this.parse(TopicList)
    const list = await listTopics(this.clusterOptions(flags))
    this.respond(flags.stable ? maskTopicList(list) : list, formatTopicList)
  }
}
