import {mkdtemp, rm} from 'node:fs/promises'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {Flags} from '@oclif/core'

import {MemberCommand, memberFlags} from '../cli/base/member-command.js'
import {EXIT} from '../cli/failure.js'
import {badUsage, durationFlag, pathFlag, textArg} from '../cli/flags/flags.js'
import {tuneGarbageCollector} from '../cli/garbage-collector.js'
import {SubscriberOutput} from '../cli/subscriber-output.js'
import {MusterError} from '../core/errors.js'
import {startSubscriber, type Subscribing} from '../runtime/delivery/subscriber/subscriber.js'
import {DEFAULT_EXEC_TIMEOUT_MS, Handler} from '../runtime/process/handler.js'
import {printable} from '../ui/text.js'

const LAST_WRITE_MS = 1000

export default class Subscribe extends MemberCommand {
  static override summary = 'Receive the messages and files of some topics.'
  static override description = `Prints each payload and a newline: exact bytes in a pipe, harmless text on a terminal. Waits for a broker if there is none.

A publisher's receipt names this subscriber only once the message is written out, the file is verified and on disk, and the handler has exited 0.`
  static override examples = [
    {description: 'Print all that is published', command: '<%= config.bin %> subscribe deploys alerts'},
    {description: 'Take one message and exit', command: '<%= config.bin %> subscribe deploys --count 1'},
    {
      description: 'Save pushed files, and reload after each',
      command: "<%= config.bin %> subscribe config --save-to /etc/app --exec 'systemctl reload app'",
    },
  ]
  static override strict = false
  static override usage = 'subscribe TOPIC... [FLAGS]'
  static override args = {topic: textArg({required: true, description: 'One or more topics.'})}
  static override flags = {
    count: Flags.integer({
      min: 1,
      helpValue: 'N',
      summary: 'Leave after this many messages and files; exit 1 if any failed or was missed.',
    }),
    exec: Flags.string({
      helpValue: 'CMD',
      summary:
        "Run this shell command for each, in place of printing: the payload is on its stdin, a file's path in $MUSTER_FILE.",
    }),
    'exec-timeout': durationFlag({summary: 'Kill a handler that runs longer, and report it as failed (default: 60s).'}),
    'save-to': pathFlag({helpValue: 'DIR', summary: 'Save files in this folder, under their base names.'}),
    'keep-connection': Flags.boolean({summary: 'Keep the TCP connection to the broker, and answer polls over it.'}),
    ...memberFlags,
  }

  protected override eventStream = 'stderr' as const

  async run(): Promise<void> {
    const {argv, flags} = await this.parse(Subscribe)
    const {exec: command, 'exec-timeout': timeoutMs = DEFAULT_EXEC_TIMEOUT_MS, json} = flags
    // The shell would take an empty command, say from an unset variable, for a success.
    if (command?.trim() === '') throw badUsage('The command for --exec is empty.', 'Give one, or leave --exec out.')
    if (timeoutMs === 0)
      throw badUsage('An --exec-timeout of 0 would kill every handler.', 'Allow some time, like 60s.')
    const [stdout, stderr] = [this.streamOf('stdout'), this.streamOf('stderr')]
    const handler = command ? new Handler({command, timeoutMs, stdout: json ? stderr : stdout, stderr}) : undefined
    // A handler gets files even without --save-to, from a folder that does not keep them.
    const scratch = handler && flags['save-to'] === undefined ? await mkdtemp(join(tmpdir(), 'muster-')) : undefined
    const output = new SubscriberOutput({
      stdout,
      handler,
      isTerminal: Boolean(process.stdout.isTTY),
      keepsFiles: !scratch,
      jsonLine: json ? (record) => this.jsonLine(record) : undefined,
      note: (line) => this.print('stderr', line),
      warn: (warning) => this.printWarning(warning),
    })

    tuneGarbageCollector()
    let subscribing: Subscribing | undefined
    stdout.on('error', () => void subscribing?.member.leave().catch(() => {}))
    try {
      await this.serve(flags, async (options) => {
        subscribing = await startSubscriber(argv as string[], output.recipient(), {
          ...options,
          saveTo: flags['save-to'] ?? scratch,
          count: flags.count,
          keepConnection: flags['keep-connection'],
          onSubscribed: (topic) =>
            json
              ? this.print('stdout', this.jsonLine({type: 'subscribed', topic}))
              : this.print('stderr', `subscribed to ${printable(topic)}`),
        })
        return subscribing.member
      })
      await subscribing?.closed
    } finally {
      handler?.kill()
      // What a paused reader has not taken was never acknowledged, so it must not keep a stopped subscriber alive.
      if (subscribing?.quota.remaining) setTimeout(() => process.exit(), LAST_WRITE_MS).unref()
      if (scratch) await rm(scratch, {recursive: true, force: true})
    }
    if (output.failure) {
      const message = `Cannot write to stdout: ${output.failure.message}.`
      // Not thrown, since under --json that would be reported on the very stream that has failed.
      this.printWarning(new MusterError('WRITE_FAILED', message, ['Make room, or redirect it, and start again.']))
      process.exitCode = EXIT.unknown
    } else if (subscribing?.quota.remaining === 0 && !subscribing.quota.flawless) process.exitCode = EXIT.partly
  }
}
