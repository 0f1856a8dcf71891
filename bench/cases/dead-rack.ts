import {setTimeout as sleep} from 'node:timers/promises'

import type {Case} from '../support/case.js'
import {awaitSubscribers, TOPIC} from '../support/fleet.js'
import {range} from '../support/lab.js'

const RACK = range(5, 34)
const BROKER = 2
const SUBSCRIBERS = [3, 4]
const WATCH_MS = 12_000

export default {
  title: 'A dead rack, and a healthy topic beside it',
  method:
    'Thirty agents, the leader and its heirs among them, lose power at once: their cables go down and their processes are killed. A broker and two subscribers survive, with empty ARP caches, so every packet for the rack waits for the real ARP time-out. For the next 12 s one `muster probe --all` follows another, from a host of its own.',
  hosts: RACK.at(-1)!,
  runs: 1,
  async run(lab, report) {
    const runs = await report.repeat(async () => {
      const rack = []
      for (const host of RACK) {
        lab.cable(host, 'up')
        rack.push(lab.muster(host, ['agent', '--name', `h${host}`, '--json']))
        await rack.at(-1)!.line(/"joined"/)
      }
      const broker = lab.muster(BROKER, ['broker', '--name', 'broker', '--json'])
      await broker.line(/"joined"/)
      for (const host of SUBSCRIBERS) lab.muster(host, ['subscribe', TOPIC, '--name', `h${host}`])
      await awaitSubscribers(lab, SUBSCRIBERS)
      await sleep(3000)

      for (const agent of rack) agent.kill('SIGSTOP')
      for (const host of RACK) lab.cable(host, 'down')
      for (const agent of rack) agent.kill()
      for (const host of [BROKER, ...SUBSCRIBERS]) lab.exec(host, 'ip', 'neighbour', 'flush', 'all')
      const probes = []
      for (const endMs = performance.now() + WATCH_MS; performance.now() < endMs;) {
        probes.push(await lab.muster(1, ['probe', TOPIC, '--all', '--expect', 'h3,h4']).exited)
      }
      const failed = broker.lines.map(({text}) => JSON.parse(text)).filter(({type}) => type === 'failed')
      const isExact =
        failed.length === RACK.length && RACK.every((host) => failed.some(({member}) => member === `h${host}`))
      if (!isExact) throw new Error(`The broker did not report exactly the rack as failed:\n${broker.stdout}`)
      await lab.clear()
      return probes
    })
    const probes = runs.flat()
    report.record('probes', 'probes', [probes.length])
    report.record('slowest probe', 'ms', [Math.max(...probes.map(({elapsedMs}) => elapsedMs))])
    report.target('probes that did not exit 0', probes.filter(({code}) => code !== 0).length, 'probes', {atMost: 0})
  },
} satisfies Case
