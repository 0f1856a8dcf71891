import {Flags} from '@oclif/core'

import {MemberCommand, memberFlags} from '../cli/base/member-command.js'
import {EXIT} from '../cli/failure.js'
import {badUsage, durationFlag, modeFlag, pathFlag, textArg} from '../cli/flags/flags.js'
import {tuneGarbageCollector} from '../cli/garbage-collector.js'
import {SubscriberOutput} from '../cli/subscriber-output.js'
import {MusterError} from '../core/errors.js'
import {startSubscriber, type Subscribing} from '../runtime/delivery/subscriber/subscriber.js'
import {DEFAULT_EXEC_TIMEOUT_MS, Handler} from '../runtime/process/handler.js'
import {printable} from '../ui/text.js'

const LAST_WRITE_MS = 1000
/** Time for a refusal to reach the receipt, which would otherwise say only that this subscriber died. */
const LAST_REFUSAL_MS = 250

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
    mode: modeFlag({
      summary:
        "Give each file these permissions (default: the source's less the umask; a replaced file keeps its own).",
    }),
    'keep-connection': Flags.boolean({summary: 'Keep the TCP connection to the broker, and answer polls over it.'}),
    ...memberFlags,
  }

  protected override eventStream = 'stderr' as const
  protected override readonly printsData = true

  async run(): Promise<void> {
    const {argv, flags} = await this.parse(Subscribe)
    this.refuseProgram(argv as string[])
    const {exec: command, 'exec-timeout': timeoutMs = DEFAULT_EXEC_TIMEOUT_MS, json} = flags
    // The shell would take an empty command, say from an unset variable, for a success.
    if (command?.trim() === '') throw badUsage('The command for --exec is empty.', 'Give one, or leave --exec out.')
    if (timeoutMs === 0)
      throw badUsage('An --exec-timeout of 0 would kill every handler.', 'Allow some time, like 60s.')
    const [stdout, stderr] = [this.streamOf('stdout'), this.streamOf('stderr')]
    const handler = command ? new Handler({command, timeoutMs, stdout: json ? stderr : stdout, stderr}) : undefined
    let subscribing: Subscribing | undefined
    // A subscriber that cannot write has failed, and must not leave as if it were no longer wanted.
    const end = (): void => {
      const member = subscribing?.member
      void (output.failure ? member?.vanish(LAST_REFUSAL_MS) : member?.leave())?.catch(() => {})
    }
    const output = new SubscriberOutput({
      stdout,
      handler,
      isTerminal: Boolean(process.stdout.isTTY),
      keepsFiles: flags['save-to'] !== undefined,
      jsonLine: json ? (record) => this.jsonLine(record) : undefined,
      note: (line) => this.print('stderr', line),
      warn: (warning) => this.printWarning(warning),
      onClosed: end,
    })

    tuneGarbageCollector()
    try {
      await this.serve(flags, async (options) => {
        subscribing = await startSubscriber(argv as string[], output.recipient(), {
          ...options,
          saveTo: flags['save-to'],
          scratch: handler !== undefined,
          mode: flags.mode,
          count: flags.count,
          keepConnection: flags['keep-connection'],
          onSubscribed: (topic) =>
            json
              ? this.print('stdout', this.jsonLine({type: 'subscribed', topic}))
              : this.print('stderr', `subscribed to ${printable(topic)}`),
        })
        if (output.isClosed) end()
        return subscribing.member
      })
      await subscribing?.closed
    } finally {
      // What a paused reader has not taken was never acknowledged, so it must not keep a stopped subscriber alive.
      if (subscribing?.quota.remaining) setTimeout(() => process.exit(), LAST_WRITE_MS).unref()
    }
    if (output.failure) {
      const message = `Cannot write to stdout: ${output.failure.message}.`
      // Not thrown, since under --json that would be reported on the very stream that has failed.
      this.printWarning(new MusterError('WRITE_FAILED', message, ['Make room, or redirect it, and start again.']))
      process.exitCode = EXIT.unknown
    } else if (subscribing?.quota.remaining === 0 && !subscribing.quota.flawless) process.exitCode = EXIT.partly
  }

  /** After a topic, `--` is needed only before one that starts with a dash. Otherwise it was meant as for `agent`. */
  private refuseProgram(topics: readonly string[]): void {
    const dashes = this.argv.indexOf('--')
    const after = dashes < 0 ? [] : this.argv.slice(dashes + 1)
    if (after.length === 0 || after.length >= topics.length || after[0]!.startsWith('-')) return
    throw badUsage(
      `subscribe runs no program after --, and would take "${after[0]}" for a topic.`,
      'Use --exec CMD to run a command for each message, or `muster agent -- PROGRAM` to watch a program.',
    )
  }
}
