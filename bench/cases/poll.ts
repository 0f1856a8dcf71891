import {setTimeout as sleep} from 'node:timers/promises'

import type {Case, Report} from '../support/case.js'
import {SENDER, startFleet, TOPIC} from '../support/fleet.js'
import {type Lab, range} from '../support/lab.js'
import {until} from '../support/program.js'

const LISTENERS = range(2, 17)
const METRICS_PORT = 9742
/** Longer than any subscriber's timer, so that late responses count too. */
const AFTERMATH_MS = 150
const BASELINE_MS = 4000
const SERF_RUNS = 2

interface Cost {
  /** Sent by all hosts. */
  readonly everywhere: number
  readonly atAsker: number
}

function packets(lab: Lab): Cost & {atMs: number} {
  const links: {ifname: string; stats64: ReturnType<Lab['traffic']>}[] = JSON.parse(
    lab.exec(0, 'ip', '-json', '-stats', 'link'),
  )
  // Read at the bridge's ends of the cables, all at one instant. There rx is what the host sent.
  const cables = links.filter(({ifname}) => /^v\d+$/.test(ifname))
  return {
    everywhere: cables.reduce((sum, {stats64}) => sum + stats64.rx.packets, 0),
    atAsker: cables.find(({ifname}) => ifname === `v${SENDER}`)!.stats64.tx.packets,
    atMs: performance.now(),
  }
}

/** Learns the idle traffic, and returns a function that counts the packets beyond it. */
async function meter(lab: Lab): Promise<(work: () => Promise<unknown>) => Promise<Cost>> {
  const first = packets(lab)
  await sleep(BASELINE_MS)
  const second = packets(lab)
  return async (work) => {
    const before = packets(lab)
    await work()
    const after = packets(lab)
    const share = (after.atMs - before.atMs) / (second.atMs - first.atMs)
    const extra = (key: keyof Cost): number => after[key] - before[key] - share * (second[key] - first[key])
    return {everywhere: extra('everywhere'), atAsker: extra('atAsker')}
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
  // Apart, since scraping the counters makes packets of its own.
  const costs = await report.repeat(() => costOf(poll))
  let sent = await responsesSent(lab)
  const responses = await report.repeat(async () => {
    await poll()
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
    "listening. Packets are counted on the hosts' cables, less the idle traffic of the same length of time. " +
    "muster's responses are the subscribers' own counts, late ones included; Serf's are its acknowledgements.",
  hosts: 17,
  needs: {serf: 'serf'},
  runs: 15,
  async run(lab, report) {
    await measureMuster(lab, report)
    await lab.clear()
    await measureSerf(lab, report)
  },
} satisfies Case
