import {fstatSync} from 'node:fs'

import {Flags} from '@oclif/core'

import {MusterCommand} from '../cli/base/muster-command.js'
import {EXIT_BY_STATUS} from '../cli/failure.js'
import {
  badUsage,
  clusterFlags,
  durationFlag,
  expectFlag,
  outputFlags,
  pathFlag,
  tableFlags,
  textArg,
} from '../cli/flags/flags.js'
import {tuneGarbageCollector} from '../cli/garbage-collector.js'
import type {Failure} from '../core/errors.js'
import {checkName} from '../core/names.js'
import {type Content, publish} from '../runtime/delivery/publisher/publish.js'
import {requiredShare, type Requirement} from '../runtime/delivery/publisher/share.js'
import {ProgressLine} from '../ui/progress.js'
import {RECEIPT_COLUMNS, renderReceipt} from '../ui/receipt.js'
import {renderTable} from '../ui/table.js'
import {wantsColour} from '../ui/text.js'

export default class Publish extends MusterCommand {
  static override summary = 'Send a message, lines or a file to a topic, and learn who has it.'
  static override description = `With neither MESSAGE nor --file, each line of stdin is a message. Lines end at LF alone.

Exits 0 when the required share of the subscribers has processed everything, 1 when only some have, 2 when none has, and 3 when that cannot be told.`
  static override examples = [
    {description: 'Send one message', command: '<%= config.bin %> publish deploys "release 1.4.2"'},
    {description: 'Stream a log, a message for each line', command: 'tail -f app.log | <%= config.bin %> publish logs'},
    {
      description: 'Push a file, and fail unless these hosts have it',
      command: '<%= config.bin %> publish config --file app.toml --expect @hosts.txt --wait 10s',
    },
    {
      description: 'Do not wait for the slowest tenth',
      command: '<%= config.bin %> publish releases --file app.tar --require 90% --json',
    },
  ]
  static override args = {
    topic: textArg({required: true, description: 'The topic.'}),
    message: textArg({description: 'The message. Put -- before one that starts with a dash.'}),
  }
  static override flags = {
    file: pathFlag({summary: 'Send this file, for subscribers with --save-to or --exec.'}),
    require: Flags.custom<Requirement>({parse: async (text) => requiredShare(text) && (text as Requirement)})({
      helpValue: 'PERCENT|N',
      summary: "The share or number of subscribers that makes it complete (default: the topic's, 100%).",
    }),
    timeout: durationFlag({summary: 'Give up after this long without progress (default: 30s).'}),
    unreliable: Flags.boolean({summary: 'Send, and do not wait for a receipt.', exclusive: ['require', 'expect']}),
    name: Flags.string({
      helpValue: 'NAME',
      summary: "The publisher's name, for subscribers and allow-publish (default: the host's).",
      parse: async (text) => checkName('name', text),
    }),
    ...expectFlag,
    wait: durationFlag({summary: 'Wait this long for a broker and the subscribers, then send once.'}),
    ...clusterFlags,
    ...outputFlags,
    ...tableFlags,
  }

  protected override readonly notFromConfig = ['name', 'file', 'unreliable']
  private progress: ProgressLine | undefined

  async run(): Promise<void> {
    tuneGarbageCollector()
    const {args, flags} = await this.parse(Publish)
    if (flags.timeout === 0) throw badUsage('A --timeout of 0 leaves no time to send.', 'Allow some, like 30s.')
    // A mistake in --columns must show before anything is sent.
    renderTable(RECEIPT_COLUMNS, [], this.display)
    const content = this.contentOf(args.message, flags.file)
    const isStdin = typeof content === 'object' && 'lines' in content
    const typing = isStdin && process.stdin.isTTY
    if (typing) this.print('stderr', 'Each line that you type is a message. End with Ctrl-D.')
    else if (typeof content === 'object' && process.stdout.isTTY && wantsColour(process.stderr)) {
      this.progress = new ProgressLine(process.stderr, 'file' in content ? 'file' : 'stream', performance.now())
    }
    const {progress} = this
    const receipt = await publish(args.topic, content, {
      ...this.clusterOptions(flags),
      name: flags.name,
      require: flags.require,
      timeoutMs: flags.timeout,
      unreliable: flags.unreliable,
      expect: flags.expect,
      waitMs: flags.wait,
      onProgress: progress && ((state) => progress.update(performance.now(), state)),
    }).finally(() => {
      progress?.clear()
      // An open stdin would keep the process alive after it has given up.
      if (isStdin) process.stdin.destroy()
    })
    if (isStdin && process.stdin.readableEnded && !process.stdin.readableDidRead) {
      this.printWarning({
        code: 'NOTHING_SENT',
        message: 'Nothing was sent: stdin was empty.',
        suggestions: ['Check the command that feeds it, or give a MESSAGE or --file.'],
      })
    }
    this.respond(receipt, renderReceipt, EXIT_BY_STATUS[receipt.status])
  }

  protected override printWarning(warning: Failure): void {
    this.progress?.clear()
    super.printWarning(warning)
  }

  private contentOf(message: string | undefined, file: string | undefined): Content {
    if (file !== undefined) {
      if (message === undefined) return {file}
      throw badUsage('Both a MESSAGE and --file are given.', 'Send one or the other.')
    }
    // Node has already put U+FFFD in place of any bytes of an argument that are not UTF-8.
    if (message?.includes('\ufffd')) {
      throw badUsage(
        'The message is not valid UTF-8, so it would arrive altered.',
        'Pipe it into stdin, which keeps every byte.',
      )
    }
    if (message !== undefined) return message
    // Node would read a folder as an empty input.
    if (fstatSync(0).isDirectory()) throw badUsage('Stdin is a folder.', 'Pack it with tar, and send that with --file.')
    return {lines: process.stdin}
  }
}
