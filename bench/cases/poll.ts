import {setTimeout as sleep} from 'node:timers/promises'

import type {Case, Report} from '../support/case.js'
import {SENDER, startFleet, TOPIC} from '../support/fleet.js'
import {type Lab, range} from '../support/lab.js'
import {until} from '../support/program.js'

const LISTENERS = range(2, 17)
const METRICS_PORT = 9742
/** Longer than any subscriber's timer, so that late responses count too. */
const AFTERMATH_MS = 150
const BASELINE_MS = 3000
const SERF_RUNS = 2

interface Cost {
  /** Sent by all hosts. */
  readonly everywhere: number
  readonly atAsker: number
}

/** Learns which kinds of packet idle traffic has, and returns a function that counts all others during some work. */
async function meter(lab: Lab): Promise<(work: () => Promise<unknown>) => Promise<Cost>> {
  const filter = `ip and not port ${METRICS_PORT}`
  const capture = lab.start(0, ['tcpdump', '-Z', 'root', '-i', 'br0', '-nqlt', '--immediate-mode', filter])
  await until('the capture to begin', () => capture.lines.length > 0)
  const packetsFrom = (first: number): {from: string; to: string; group: boolean; kind: string}[] =>
    capture.lines.slice(first).flatMap(({text}) => {
      const [, from, to, protocolAndLength] = /^IP ([\d.]+)\.\d+ > ([\d.]+)\.\d+: (.*)/.exec(text) ?? []
      if (!from || !to) return []
      const group = to.startsWith('239.')
      return [{from, to, group, kind: `${group ? to : 'unicast'} ${protocolAndLength}`}]
    })
  await sleep(BASELINE_MS)
  const idle = new Set(packetsFrom(0).flatMap(({kind}) => (kind.includes('UDP') ? [kind] : [])))
  const asker = lab.address(SENDER)
  return async (work) => {
    const first = capture.lines.length
    await work()
    const caused = packetsFrom(first).filter(({kind}) => !idle.has(kind))
    const atAsker = caused.filter(({from, to, group}) => to === asker || (group && from !== asker)).length
    if (atAsker < 2) throw new Error('The capture has missed the answers, or taken them for idle traffic.')
    return {everywhere: caused.length, atAsker}
  }
}

async function responsesSent(lab: Lab): Promise<number> {
  const counts = LISTENERS.map(async (host) => {
    const page = await (await fetch(`http://${lab.address(host)}:${METRICS_PORT}/metrics`)).text()
    return Number(/^muster_responses_sent_total (\d+)/m.exec(page)?.[1])
  })
  return (await Promise.all(counts)).reduce((sum, count) => sum + count)
}

async function measureMuster(lab: Lab, report: Report): Promise<void> {
  const {subscribers} = await startFleet(lab, LISTENERS, (host) => [
    '--metrics',
    `${lab.address(host)}:${METRICS_PORT}`,
  ])
  await lab.muster(SENDER, ['topic', 'set', TOPIC, 'poll-interval=off']).finish()
  await sleep(1000)
  const costOf = await meter(lab)
  const probe = async (code = 0): Promise<number> => (await lab.muster(SENDER, ['probe', TOPIC]).finish(code)).elapsedMs
  const times: number[] = []
  const poll = async (): Promise<void> => {
    times.push(await probe())
    await sleep(AFTERMATH_MS)
  }
  const costs: Cost[] = []
  let sent = await responsesSent(lab)
  const responses = await report.repeat(async () => {
    costs.push(await costOf(poll))
    const before = sent
    sent = await responsesSent(lab)
    return sent - before
  })
  report.target('responses a poll', report.record('muster, responses', 'responses', responses), 'responses', {
    atMost: 2,
  })
  report.target('packets at the broker a poll', record(report, 'muster', times, costs), 'packets', {atMost: 8})

  for (const subscriber of subscribers) subscriber.kill('SIGSTOP')
  report.record('muster, to exit 2 with all frozen', 'ms', [await probe(2)])
}

async function measureSerf(lab: Lab, report: Report): Promise<void> {
  const serf = (host: number, ...args: string[]): ReturnType<Lab['start']> => lab.start(host, ['serf', ...args])
  const agent = (host: number, ...args: string[]): ReturnType<Lab['start']> =>
    serf(host, 'agent', `-node=h${host}`, `-bind=${lab.address(host)}`, ...args)
  await agent(SENDER).line(/agent running/)
  for (const host of LISTENERS) agent(host, `-join=${lab.address(SENDER)}`)
  const everybody = LISTENERS.length + 1
  await until(
    'Serf to form',
    () => lab.exec(SENDER, 'serf', 'members', '-status=alive').trim().split('\n').length === everybody,
  )
  // The gossip about the joins must die down first.
  await sleep(5000)
  const costOf = await meter(lab)
  const [times, costs, responses]: [number[], Cost[], number[]] = [[], [], []]
  const query = async (): Promise<void> => {
    const command = serf(SENDER, 'query', '-format=json', 'alive')
    times.push((await command.finish()).elapsedMs)
    responses.push(JSON.parse(command.stdout).Acks.length)
  }
  while (costs.length < Math.min(report.runs, SERF_RUNS)) costs.push(await costOf(query))
  if (responses.some((count) => count !== everybody)) throw new Error(`Serf's queries got ${responses} answers.`)
  report.record('Serf, responses', 'responses', responses)
  record(report, 'Serf', times, costs)
}

/** Returns the median of the packets that arrived at the asker. */
function record(report: Report, who: string, times: readonly number[], costs: readonly Cost[]): number {
  const column = (key: keyof Cost): number[] => costs.map((cost) => cost[key])
  report.record(`${who}, start to exit`, 'ms', times)
  report.record(`${who}, packets sent by all`, 'packets', column('everywhere'))
  return report.record(`${who}, packets at the asker`, 'packets', column('atAsker'))
}

export default {
  title: 'Is anybody listening?',
  method:
    '`muster probe` with a quorum of 1 beside `serf query`, each run on the host of the broker or of a Serf agent, with 16 other hosts ' +
    'listening. Packets are captured on the bridge; UDP of a length and destination that idle traffic has is left out. ' +
    "muster's responses are the subscribers' own counts, late ones included; Serf's are its acknowledgements.",
  hosts: 17,
  needs: {serf: 'serf', tcpdump: 'tcpdump'},
  runs: 15,
  async run(lab, report) {
    await measureMuster(lab, report)
    await lab.clear()
    await measureSerf(lab, report)
  },
} satisfies Case
