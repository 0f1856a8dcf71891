import type {Case} from '../support/case.js'

const CROWDS: [label: string, flags: string[], mostResponses: number][] = [
  ['K = 1', [], 2],
  ['K = 1, 5% loss', ['--loss', '5%'], 5],
  ['K = 5', ['--quorum', '5'], 8],
]

export default {
  title: 'Polls of 10,000 subscribers, simulated',
  method:
    'The mean responses over 20 polls of `muster simulate probe --members 10000`, late ones included, one seed a run. Then 1,000 polls at 20% loss of a topic whose only live subscriber has no kept connection.',
  hosts: 0,
  runs: 1,
  async run(lab, report) {
    const simulate = (...flags: string[]): Promise<Record<string, number>[]> =>
      report.repeat(async (run) => {
        const command = lab.muster(0, ['simulate', 'probe', '--json', `--seed=${run + 1}`, ...flags])
        const {elapsedMs} = await command.finish()
        return {...JSON.parse(command.stdout), seconds: elapsedMs / 1000}
      })
    const seconds: number[] = []
    for (const [label, flags, atMost] of CROWDS) {
      const runs = await simulate('--members=10000', '--polls=20', ...flags)
      const means = runs.map(({meanResponses}) => meanResponses!)
      report.target(label, report.record(label, 'responses', means), 'responses', {atMost})
      seconds.push(...runs.map((run) => run.seconds!))
    }
    report.record('time to simulate', 's', seconds)
    report.target('longest time to simulate', Math.max(...seconds), 's', {below: 30})
    const lone = await simulate('--members=2', '--alive=1', '--loss=20%', '--polls=1000')
    report.target('one live subscriber called idle', Math.max(...lone.map(({falseIdle}) => falseIdle!)), 'polls', {
      atMost: 0,
    })
  },
} satisfies Case
