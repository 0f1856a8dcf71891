import type {Case} from '../support/case.js'

export default {
  title: 'The ring at 1,000 members, simulated',
  method:
    'The figures of `muster simulate crash --members 10` and `--members 1000 --count 50`, one seed a run. They are in virtual time, so they do not depend on the machine.',
  hosts: 0,
  runs: 3,
  async run(lab, report) {
    const simulate = (members: number, count: number): Promise<Record<string, number>[]> =>
      report.repeat(async (run) => {
        const flags = Object.entries({members, count, seed: run + 1}).map(([flag, value]) => `--${flag}=${value}`)
        const command = lab.muster(0, ['simulate', 'crash', '--json', ...flags])
        await command.finish()
        return JSON.parse(command.stdout)
      })
    const record = (label: string, unit: string, runs: Record<string, number>[], field: string): number =>
      report.record(
        label,
        unit,
        runs.map((figures) => figures[field]!),
      )
    const [small, large] = [await simulate(10, 1), await simulate(1000, 50)]
    const idleSmall = record('idle at 10 members', 'packets/member/s', small, 'packetsPerMemberPerSecond')
    const idleLarge = record('idle at 1,000 members', 'packets/member/s', large, 'packetsPerMemberPerSecond')
    report.target('difference in idle packets', 100 * Math.abs(idleLarge / idleSmall - 1), '%', {atMost: 20})
    const rack = '50 neighbours crash, known to all'
    report.target(rack, record(rack, 'ms', large, 'convergeMs'), 'ms', {atMost: 5000})
  },
} satisfies Case
