import {setTimeout as sleep} from 'node:timers/promises'

import {formBoth, HOSTS} from '../support/agents.js'
import type {Case} from '../support/case.js'

export default {
  title: 'No false alarm under loss',
  method:
    'Every one of 16 hosts drops 30% of all that arrives, TCP too, for 60 s. Counted are the `failed`, `stalled` and `restarted` lines of all agents together.',
  hosts: HOSTS.length,
  needs: {serf: 'serf'},
  runs: 1,
  async run(lab, report) {
    const [muster, serf] = await formBoth(lab)
    const samples = await report.repeat(async () => {
      const startMs = performance.now()
      for (const host of HOSTS) lab.lose(host, 30)
      await sleep(60_000)
      for (const host of HOSTS) lab.lose(host, 0)
      await sleep(2000)
      if ([...muster.programs.values()].some(({running}) => !running)) throw new Error('An agent has exited.')
      return [muster, serf].map((agents) => agents.count(['failed', 'stalled', 'restarted'], startMs))
    })
    for (const [at, {label}] of [muster, serf].entries())
      report.record(
        `${label}, false alarms`,
        'events',
        samples.map((counts) => counts[at]!),
      )
    report.target('false alarms', Math.max(...samples.map(([ours]) => ours!)), 'events', {atMost: 0})
  },
} satisfies Case
