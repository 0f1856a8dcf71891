import {setTimeout as sleep} from 'node:timers/promises'

import {formBoth, HOSTS} from '../support/agents.js'
import type {Case} from '../support/case.js'

export default {
  title: 'A crash, known to all',
  method:
    '16 hosts each run a muster agent and a Serf agent, both with default settings. On one host both get `kill -9` at the same instant, and the time runs until the last of the other 15 has reported the failure. The first victim is the leader.',
  hosts: HOSTS.length,
  needs: {serf: 'serf'},
  runs: 5,
  async run(lab, report) {
    const [muster, serf] = await formBoth(lab)
    const samples = await report.repeat(async (run) => {
      const victim = HOSTS[(run * 3) % HOSTS.length]!
      await sleep(500 + 500 * Math.random())
      const killedAtMs = performance.now()
      for (const agents of [muster, serf]) agents.signal(victim, 'SIGKILL')
      const times = await Promise.all([muster, serf].map((agents) => agents.allKnow('failed', [victim], killedAtMs)))
      const startedAtMs = performance.now()
      for (const agents of [muster, serf]) await agents.start(victim)
      await muster.allKnow('restarted', [victim], startedAtMs)
      await serf.allKnow('joined', [victim], startedAtMs)
      return times
    })
    const [ours, theirs] = [muster, serf].map(({label}, at) =>
      report.record(
        `${label}, kill -9`,
        'ms',
        samples.map((times) => times[at]!),
      ),
    )
    report.target('kill -9, known to all', ours!, 'ms', {atMost: 1500})
    report.target("share of Serf's time", ours! / theirs!, '×', {atMost: 0.25})
  },
} satisfies Case
