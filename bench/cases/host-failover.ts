import {rmSync} from 'node:fs'

import type {Case} from '../support/case.js'
import {startWebHosts} from '../support/hosts.js'
import {range} from '../support/lab.js'

const HOSTS = 8
const CLIENT = HOSTS + 1

export default {
  title: 'Both brokers of eight hosts die',
  method:
    'All hosts have the same config, and the topic requires 6. Both brokers get kill -9, and in every other run lose their cables too. ' +
    'The time runs until `muster publish --wait 20s`, started at that moment, has exited 0 under that setting.',
  hosts: CLIENT,
  needs: {nginx: 'nginx-light'},
  runs: 4,
  async run(lab, report) {
    const ask = async (...args: string[]) => {
      const command = lab.muster(CLIENT, [...args, '--json'])
      await command.finish()
      return JSON.parse(command.stdout)
    }
    const samples = await report.repeat(async (run) => {
      const hosts = await startWebHosts(lab, HOSTS, '[topic.config]')
      await ask('topic', 'set', 'config', 'require=6')
      const {members} = await ask('members')
      const brokers = range(1, HOSTS).filter((host) => members[host - 1].role === 'broker')
      if (brokers.length !== 2) throw new Error(`There are ${brokers.length} brokers.`)
      const diedAtMs = performance.now()
      if (run % 2 === 1) for (const host of brokers) lab.cable(host, 'down')
      for (const host of brokers) hosts[host - 1]!.daemon.kill()
      const {required, delivered} = await ask('publish', 'config', 'v2', '--wait', '20s')
      const elapsedMs = performance.now() - diedAtMs
      if (required !== 6 || delivered.length !== 6) throw new Error(`${delivered.length} had it, of ${required}.`)
      await lab.clear()
      for (const host of brokers) lab.cable(host, 'up')
      for (const host of range(1, HOSTS)) rmSync(lab.path(host, 'state'), {recursive: true, force: true})
      return elapsedMs
    })
    report.record('until a publish works', 'ms', samples)
    report.target('slowest until a publish works', Math.max(...samples), 'ms', {atMost: 5000})
  },
} satisfies Case
