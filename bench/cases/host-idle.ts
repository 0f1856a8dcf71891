import {setTimeout as sleep} from 'node:timers/promises'

import type {Case} from '../support/case.js'
import {startWebHosts} from '../support/hosts.js'
import {range} from '../support/lab.js'

const HOSTS = 8
const SETTLE_MS = 5000
const WINDOW_MS = 20_000
const CONFIG = `[service.port]
tcp = "127.0.0.1:8080"
interval = "1s"
[topic.config]
save-to = "incoming"
[topic.version]
exec = "echo 1"
[topic.notices]`

export default {
  title: 'An idle host with three topics and two services',
  method:
    `${HOSTS} hosts, each with an idle agent beside it. Every second a host checks nginx by HTTP and pid file, and a port by TCP. ` +
    `Processor time over ${WINDOW_MS / 1000} s, and resident memory at its end; each host gives a sample, the brokers too.`,
  hosts: HOSTS,
  needs: {nginx: 'nginx-light'},
  runs: 1,
  async run(lab, report) {
    const daemons = (await startWebHosts(lab, HOSTS, CONFIG)).map(({daemon}) => daemon)
    const agents = range(1, HOSTS).map((host) => lab.muster(host, ['agent', '--name', `a${host}`]))
    const allWell = () => lab.muster(1, ['status', '--to', `h[1-${HOSTS}],a[1-${HOSTS}]`, '--wait', '30s']).finish()
    await allWell()
    await sleep(SETTLE_MS)
    const windows = await report.repeat(async () => {
      const before = daemons.map((daemon) => daemon.cpuSeconds())
      await sleep(WINDOW_MS)
      return daemons.map((daemon, index) => (100 * (daemon.cpuSeconds() - before[index]!)) / (WINDOW_MS / 1000))
    })
    const memoryOf = (label: string, programs: typeof agents): number =>
      report.record(
        label,
        'MiB',
        programs.map((program) => program.memoryMiB('now')),
      )
    const ratio = memoryOf('serve, memory', daemons) / memoryOf('agent, memory', agents)
    await allWell()
    report.target('share of a core', report.record('serve, share of a core', '%', windows.flat()), '%', {atMost: 2})
    report.target("memory over an agent's", ratio, '×', {atMost: 1.3})
  },
} satisfies Case
