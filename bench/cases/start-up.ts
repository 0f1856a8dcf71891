import type {Case} from '../support/case.js'
import {SENDER, startFleet, TOPIC} from '../support/fleet.js'
import type {Program} from '../support/program.js'

export default {
  title: 'A short command, start to exit',
  method:
    'The commands take turns against a broker and 3 subscribers, and each must exit 0. ' +
    'The empty oclif command has a manifest, as muster has.',
  hosts: 4,
  runs: 15,
  async run(lab, report) {
    await startFleet(lab, [2, 3, 4])
    const time = async (program: Program): Promise<number> => (await program.finish()).elapsedMs
    const rounds = await report.repeat(async () => ({
      empty: await time(lab.script(SENDER, 'empty-oclif/run.js', ['empty'])),
      members: await time(lab.muster(SENDER, ['members', '--min', '4'])),
      probe: await time(lab.muster(SENDER, ['probe', TOPIC])),
    }))
    const empty = report.record(
      'empty oclif command',
      'ms',
      rounds.map((round) => round.empty),
    )
    for (const command of ['members', 'probe'] as const) {
      const own = report.record(
        `muster ${command}`,
        'ms',
        rounds.map((round) => round[command]),
      )
      report.target(`${command} over the empty command`, own / empty, '×', {atMost: 1.5})
    }
  },
} satisfies Case
