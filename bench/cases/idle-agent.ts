import {setTimeout as sleep} from 'node:timers/promises'

import type {Case} from '../support/case.js'
import {range} from '../support/lab.js'

const AGENTS = 16
const SETTLE_MS = 3000
const WINDOW_MS = 15_000

export default {
  title: 'An idle agent among 16',
  method:
    `Processor time over ${WINDOW_MS / 1000} s, and resident memory at its end; each agent gives a sample. ` +
    'The empty oclif command idles beside them for as long.',
  hosts: AGENTS,
  runs: 1,
  async run(lab, report) {
    const agents = range(1, AGENTS).map((host) => lab.muster(host, ['agent', '--name', `h${host}`]))
    const empties = range(1, 3).map((host) => lab.script(host, 'empty-oclif/run.js', ['empty', '--stay']))
    const allAlive = () => lab.muster(1, ['members', '--min', String(AGENTS), '--wait', '30s']).finish()
    await allAlive()
    await sleep(SETTLE_MS)
    const windows = await report.repeat(async () => {
      const before = agents.map((agent) => agent.cpuSeconds())
      await sleep(WINDOW_MS)
      return agents.map((agent, index) => (100 * (agent.cpuSeconds() - before[index]!)) / (WINDOW_MS / 1000))
    })
    const memory = report.record(
      'muster, memory',
      'MiB',
      agents.map((agent) => agent.memoryMiB('now')),
    )
    const empty = report.record(
      'empty oclif command, memory',
      'MiB',
      empties.map((one) => one.memoryMiB('now')),
    )
    const share = report.record('muster, share of a core', '%', windows.flat())
    await allAlive()
    report.target('share of a core', share, '%', {atMost: 1})
    report.target("memory over the empty command's", memory / empty, '×', {atMost: 1.25})
  },
} satisfies Case
