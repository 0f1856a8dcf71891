import {ALARMS, HOSTS, MusterAgents, without} from '../support/agents.js'
import type {Case} from '../support/case.js'

export default {
  title: 'A deaf host',
  method:
    'Each of 16 hosts in turn, the leader first, drops all that arrives while its output flows, and then again rejects it. It stays deaf until it has given up on all the others and they have reported it failed, and the next turn starts when all have reported its recovery. A false alarm is any report by one healthy agent about another.',
  hosts: HOSTS.length,
  runs: HOSTS.length,
  async run(lab, report) {
    const agents = await new MusterAgents(lab).form()
    const deafen = async (host: number, policy: 'drop' | 'reject'): Promise<{knownMs: number; alarms: number}> => {
      const healthy = without([host])
      const startMs = performance.now()
      lab.firewall(host, policy)
      const knownMs = await agents.allKnow('failed', [host], startMs)
      await agents.allKnow('failed', healthy, startMs)
      lab.firewall(host, 'accept')
      await agents.allKnow('recovered', [host], startMs)
      await agents.allKnow('recovered', healthy, startMs)
      const reports = healthy.flatMap((observer) => agents.reports(observer, startMs))
      return {knownMs, alarms: reports.filter(({news, about}) => ALARMS.includes(news!) && about !== host).length}
    }
    for (const policy of ['drop', 'reject'] as const) {
      const turns = await report.repeat((run) => deafen(HOSTS[run % HOSTS.length]!, policy))
      const times = turns.map(({knownMs}) => knownMs)
      const alarms = turns.reduce((sum, turn) => sum + turn.alarms, 0)
      report.record(`${policy}, deaf host known to all`, 'ms', times)
      report.target(`${policy}, false alarms`, alarms, 'events', {atMost: 0})
    }
    await agents.expectOneRing(HOSTS)
  },
} satisfies Case
