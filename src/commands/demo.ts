import {constants} from 'node:os'
import {join} from 'node:path'

import {Flags} from '@oclif/core'

import {MusterCommand} from '../cli/base/muster-command.js'
import {hasTerminal, runDashboard, untilInterrupted} from '../cli/live-dashboard.js'
import {runPlayground} from '../runtime/demo/playground.js'
import {Stage} from '../runtime/demo/stage.js'
import {tour} from '../runtime/demo/tour.js'
import {paint} from '../ui/text.js'

export default class Demo extends MusterCommand {
  static override summary = 'Try muster on a small cluster of real processes.'
  static override description = `On a terminal it opens the dashboard over a cluster with traffic and a fault now and then. Elsewhere it runs the tour.

The cluster stays on loopback, has a key of its own, and is gone when the command ends.`
  static override examples = ['<%= config.bin %> demo', '<%= config.bin %> demo --tour']
  static override flags = {tour: Flags.boolean({summary: 'Run the main commands one by one, showing each.'})}

  async run(): Promise<void> {
    const {flags} = await this.parse(Demo)
    const interrupted = untilInterrupted()
    const stage = new Stage(join(this.config.root, 'bin/run.js'))
    interrupted.addEventListener('abort', () => void stage.close())
    try {
      await (flags.tour || !hasTerminal() ? this.tour(stage, interrupted) : this.play(stage, interrupted))
    } catch (error) {
      if (!interrupted.aborted) throw error
      process.exitCode = 128 + constants.signals[interrupted.reason as NodeJS.Signals]
    } finally {
      await stage.close()
    }
  }

  private async tour(stage: Stage, interrupted: AbortSignal): Promise<void> {
    const {colour} = this.display
    const say = (text: string): void => this.print('stdout', text)
    say('muster: who is alive, who just restarted, and who received what.')
    await tour(
      stage,
      {
        heading: (text) => say(`\n${paint(`# ${text}`, 'good', colour)}`),
        command: (line) => say(`${paint('$', 'quiet', colour)} ${paint(line, 'strong', colour)}`),
        output: (text) => say(text.trimEnd()),
      },
      interrupted,
    )
    say('\nThat is the tour. `muster demo` on a terminal shows the live dashboard, and `muster --help` lists the rest.')
  }

  private async play(stage: Stage, interrupted: AbortSignal): Promise<void> {
    const over = new AbortController()
    const signal = AbortSignal.any([interrupted, over.signal])
    const showing = runDashboard(stage.options, signal).finally(() => over.abort())
    await Promise.all([showing, runPlayground(stage, signal).finally(() => over.abort())]).finally(() => showing)
    this.print('stdout', 'The demo cluster is gone. `muster demo --tour` shows the commands behind the dashboard.')
  }
}
