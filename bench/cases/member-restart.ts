import {setTimeout as sleep} from 'node:timers/promises'

import {formBoth, HOSTS, without} from '../support/agents.js'
import type {Case} from '../support/case.js'

const BETWEEN_MS = 50
const LAST_WORD_MS = 3000
const SERF_GOSSIP_MS = 600
const SERF_VICTIMS = HOSTS.slice(0, 10)

export default {
  title: 'Quick restarts',
  method:
    "Each of 16 hosts in turn, the leader too, has its agent killed with `kill -9` and started again at once. The time runs from the new run's `ready` line until the last of the other 15 has printed `restarted`. A restart counts if each of them prints it exactly once and no `failed` ever follows. Serf gets 10 such restarts, and any join or failure that it logs counts as a report.",
  hosts: HOSTS.length,
  needs: {serf: 'serf'},
  runs: 100,
  async run(lab, report) {
    const [muster, serf] = await formBoth(lab)
    let exactlyOnce = 0
    const times = await report.repeat(async (run) => {
      const victim = HOSTS[run % HOSTS.length]!
      const killedAtMs = performance.now()
      await muster.programs.get(victim)!.stop('SIGKILL')
      const readyAtMs = await muster.start(victim)
      const knownAtMs = killedAtMs + (await muster.allKnow('restarted', [victim], killedAtMs))
      await sleep(run === report.runs - 1 ? LAST_WORD_MS : BETWEEN_MS)
      // The next victim's output ends with it, so each restart is judged on all that was printed until the next.
      const others = without([victim])
      const isClean = muster.count(['failed', 'stalled'], killedAtMs) === 0
      if (isClean && muster.count(['restarted'], killedAtMs, others) === others.length) exactlyOnce++
      return knownAtMs - readyAtMs
    })
    report.target('known to all after ready', report.record('muster, known to all after ready', 'ms', times), 'ms', {
      atMost: 100,
    })
    report.target(
      'reported exactly once',
      report.record('muster, restarts reported', '%', [(100 * exactlyOnce) / report.runs]),
      '%',
      {atLeast: 100},
    )

    let noticed = 0
    for (const victim of SERF_VICTIMS) {
      const killedAtMs = performance.now()
      await serf.programs.get(victim)!.stop('SIGKILL')
      await serf.start(victim)
      await sleep(SERF_GOSSIP_MS)
      if (serf.count(['joined', 'failed'], killedAtMs, without([victim])) > 0) noticed++
    }
    report.record('Serf, restarts reported', '%', [(100 * noticed) / SERF_VICTIMS.length])
  },
} satisfies Case
