import {Flags} from '@oclif/core'

import {MusterCommand} from '../cli/base/muster-command.js'
import {clusterFlags, durationFlag, outputFlags} from '../cli/flags/flags.js'
import {EVENT_TYPES} from '../core/events.js'
import type {ClusterEvent} from '../runtime/event-record.js'
import {events, followEvents} from '../runtime/operations/events.js'
import {formatEvent} from '../ui/format-event.js'
import {toJson} from '../ui/text.js'

export default class Events extends MusterCommand {
  static override summary = 'Show who joined, left, failed, stalled or restarted.'
  static override description =
    'Hosts keep the history on disk, so it outlasts their restarts. Without hosts it is that of the member that has been in the ring longest, with topic events from the active broker. With --json, each event is one line.'
  static override examples = [
    '<%= config.bin %> events --since 10m',
    '<%= config.bin %> events --follow --type restarted --type failed --json',
    '<%= config.bin %> events --member web-1',
  ]
  static override flags = {
    follow: Flags.boolean({char: 'f', summary: 'Go on with live events until interrupted.'}),
    since: durationFlag({summary: 'How far back to go (default: all that is remembered).'}),
    type: Flags.option({
      options: EVENT_TYPES,
      multiple: true,
      multipleNonGreedy: true,
      delimiter: ',',
      helpValue: 'TYPE',
      summary: 'Only events of this type.',
    })(),
    member: Flags.string({helpValue: 'NAME', summary: 'Only events about this member.'}),
    ...clusterFlags,
    ...outputFlags,
  }
  protected override readonly notFromConfig = ['member']

  async run(): Promise<void> {
    const {flags} = await this.parse(Events)
    const options = {...this.clusterOptions(flags), sinceMs: flags.since, types: flags.type, member: flags.member}
    const onEvent = (event: ClusterEvent): void => {
      const shown = this.masked(event)
      this.print('stdout', flags.json ? toJson(shown) : formatEvent(shown, this.display.colour))
    }
    if (!flags.follow) return (await events(options)).forEach(onEvent)

    const stopping = new AbortController()
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort())
    // The reader has gone, as `head` does.
    process.stdout.on('error', () => stopping.abort())
    await followEvents({...options, signal: stopping.signal, onEvent, onSource: (name) => name ?? this.warnOfSilence()})
  }

  private warnOfSilence(): void {
    this.printWarning({
      code: 'NO_MEMBERS',
      message: 'No member answers, so no news is not good news. Still trying.',
      suggestions: ['Check the cluster with `muster doctor`.'],
    })
  }
}
