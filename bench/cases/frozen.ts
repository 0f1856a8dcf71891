import type {Case} from '../support/case.js'
import {inbox, verifyAndRemove} from '../support/file-contenders.js'
import {publishSeconds, SENDER, startFleet, startPublisher} from '../support/fleet.js'
import {range} from '../support/lab.js'
import {randomFile} from '../support/payloads.js'

const HOSTS = range(2, 11)

export default {
  title: 'One of ten subscribers frozen',
  method:
    'A 16 MiB file goes to 10 subscribers at 100 Mbit/s: first with all healthy, ' +
    'then with `--require 90%` and one of them stopped by SIGSTOP just before.',
  hosts: 11,
  runs: 3,
  async run(lab, report) {
    const file = randomFile(lab.path(SENDER, 'release.bin'), 16)
    lab.shape(SENDER, '100mbit')
    const {subscribers} = await startFleet(lab, HOSTS, (host) => ['--save-to', inbox(lab, host)])
    const send = async (hosts: number[], ...flags: string[]): Promise<number> => {
      const seconds = await publishSeconds(startPublisher(lab, ['--file', file.path, ...flags]), hosts.length)
      await verifyAndRemove(lab, hosts, file)
      return seconds
    }
    const healthy = report.record('all healthy', 's', await report.repeat(() => send(HOSTS)))
    const frozenTimes = await report.repeat(async () => {
      subscribers[0]!.kill('SIGSTOP')
      const seconds = await send(HOSTS.slice(1), '--require', '90%')
      subscribers[0]!.kill('SIGCONT')
      // A message that all ten confirm shows that the straggler is back in step.
      await publishSeconds(startPublisher(lab, ['awake', '--wait', '30s']), HOSTS.length)
      return seconds
    })
    const frozen = report.record('one frozen', 's', frozenTimes)
    report.target('time over the healthy time', frozen / healthy, '×', {atMost: 1.5})
  },
} satisfies Case
