import {rmSync, writeFileSync} from 'node:fs'
import {setTimeout as sleep} from 'node:timers/promises'

import {CHECK} from '../../test/support/nginx.js'
import type {Case} from '../support/case.js'
import {startWebHosts} from '../support/hosts.js'
import {until} from '../support/program.js'

const RESTARTS = 50
const CRASH_EVERY_MS = 700
const BOUND_MS = CHECK.failures * (CHECK.intervalMs + CHECK.timeoutMs) + 1000

export default {
  title: 'A real nginx in trouble',
  method:
    `Checks by HTTP and pid file, with an interval of ${CHECK.intervalMs} ms, a timeout of ${CHECK.timeoutMs} ms and ${CHECK.failures} failures. ` +
    'The time runs from the fault until a `muster status`, run again and again, has exited non-zero and named host and service. ' +
    `In a crash loop nginx is killed and started every ${CRASH_EVERY_MS} ms. Then it is restarted ${RESTARTS} times, each between two checks.`,
  hosts: 6,
  needs: {nginx: 'nginx-light'},
  runs: 1,
  async run(lab, report) {
    const hosts = await startWebHosts(lab, 6)
    const [witness, , , , , last] = hosts
    const restart = async (index: number): Promise<void> => {
      await hosts[index]!.server.stop('SIGKILL')
      hosts[index]!.server = lab.start(index + 1, hosts[index]!.nginx)
    }
    const isNamed = async (name: string): Promise<boolean> => {
      const status = lab.muster(1, ['status', '--to', name])
      return (await status.exited).code !== 0 && status.stdout.includes(`nginx failing on ${name}`)
    }
    let isLooping = true
    const loop = async (): Promise<void> => {
      for (; isLooping; await sleep(CRASH_EVERY_MS)) await restart(4)
    }
    const faults = {
      frozen: () => hosts[1]!.server.kill('SIGSTOP'),
      'serving 500': () => writeFileSync(hosts[2]!.broken, ''),
      killed: () => hosts[3]!.server.kill('SIGKILL'),
      'in a crash loop': () => void loop(),
    }
    for (const [index, [label, cause]] of Object.entries(faults).entries()) {
      const causedAtMs = performance.now()
      cause()
      await until(`status to name a service that is ${label}`, () => isNamed(hosts[index + 1]!.name))
      report.target(label, report.record(label, 'ms', [performance.now() - causedAtMs]), 'ms', {atMost: BOUND_MS})
    }
    let healthy = 0
    for (let look = 0; look < 10; look++) healthy += Number(!(await isNamed('h5')))
    report.target('looks that missed the crash loop', healthy, 'looks', {atMost: 0})
    isLooping = false
    rmSync(hosts[2]!.broken)

    const reported = (): number =>
      witness!.daemon.lines.filter(({text}) => /"service-restarted".*"member":"h6"/.test(text)).length
    for (let count = 0; count < RESTARTS; count++) {
      await restart(hosts.indexOf(last!))
      await sleep(CHECK.intervalMs * (0.2 + Math.random() * 0.6))
    }
    await sleep(5 * CHECK.intervalMs)
    report.record(`events for ${RESTARTS} restarts`, 'events', [reported()])
    report.target('restarts missed or told twice', Math.abs(reported() - RESTARTS), 'events', {atMost: 0})
  },
} satisfies Case
