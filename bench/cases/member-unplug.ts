import {setTimeout as sleep} from 'node:timers/promises'

import {formBoth, HOSTS, without} from '../support/agents.js'
import type {Case} from '../support/case.js'

export default {
  title: 'An unplugged cable, known to all',
  method:
    "As for a crash, but one host's cable is unplugged, so nothing at all answers for it. The first victim is the leader; each stays unplugged.",
  hosts: HOSTS.length,
  needs: {serf: 'serf'},
  runs: 5,
  async run(lab, report) {
    const [muster, serf] = await formBoth(lab)
    const unplugged: number[] = []
    const samples = await report.repeat(async (run) => {
      const victim = HOSTS[(run * 3) % HOSTS.length]!
      unplugged.push(victim)
      await sleep(500 + 500 * Math.random())
      const cutAtMs = performance.now()
      lab.cable(victim, 'down')
      return Promise.all(
        [muster, serf].map((agents) => agents.allKnow('failed', [victim], cutAtMs, without(unplugged))),
      )
    })
    const [ours] = [muster, serf].map(({label}, at) =>
      report.record(
        `${label}, unplugged`,
        'ms',
        samples.map((times) => times[at]!),
      ),
    )
    report.target('unplugged, known to all', ours!, 'ms', {atMost: 2500})
  },
} satisfies Case
