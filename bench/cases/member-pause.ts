import {setTimeout as sleep} from 'node:timers/promises'

import {formBoth, HOSTS} from '../support/agents.js'
import type {Case} from '../support/case.js'

export default {
  title: 'A pause of 8 s',
  method:
    'On one of 16 hosts both agents get SIGSTOP, and SIGCONT 8 s later. Every other muster agent must print `stalled` and then `recovered`. The first victim is the leader.',
  hosts: HOSTS.length,
  needs: {serf: 'serf'},
  runs: 3,
  async run(lab, report) {
    const [muster, serf] = await formBoth(lab)
    const samples = await report.repeat(async (run) => {
      const victim = HOSTS[(run * 5) % HOSTS.length]!
      const stoppedAtMs = performance.now()
      for (const agents of [muster, serf]) agents.signal(victim, 'SIGSTOP')
      await sleep(8000)
      const resumedAtMs = performance.now()
      for (const agents of [muster, serf]) agents.signal(victim, 'SIGCONT')
      const stalledMs = await muster.allKnow('stalled', [victim], stoppedAtMs)
      const recoveredMs = await muster.allKnow('recovered', [victim], resumedAtMs)
      await sleep(2000)
      return {stalledMs, recoveredMs, deaths: [muster, serf].map((agents) => agents.count(['failed'], stoppedAtMs) > 0)}
    })
    report.record(
      'muster, stalled known to all',
      'ms',
      samples.map(({stalledMs}) => stalledMs),
    )
    report.record(
      'muster, recovered known to all',
      'ms',
      samples.map(({recoveredMs}) => recoveredMs),
    )
    const [ours] = [muster, serf].map(({label}, at) =>
      report.record(`${label}, pauses called a death`, '%', [
        (100 * samples.filter(({deaths}) => deaths[at]).length) / samples.length,
      ]),
    )
    report.target('pauses called a death', ours!, '%', {atMost: 0})
  },
} satisfies Case
