import type {Case, Report} from '../support/case.js'
import {inbox, verifyAndRemove} from '../support/file-contenders.js'
import {peaksDuring, publishSeconds, SENDER, startFleet, startPublisher} from '../support/fleet.js'
import type {Lab} from '../support/lab.js'
import {verifyOutput} from '../support/message-contenders.js'
import {messageFile, randomFile} from '../support/payloads.js'
import type {Program} from '../support/program.js'

const HOSTS = [2, 3]

interface Sample {
  readonly seconds: number
  readonly peakMiB?: number
}

/** Takes the samples of one load at one size, with processes of its own. */
type Load = (lab: Lab, report: Report, size: number) => Promise<Sample[]>

async function publications(
  lab: Lab,
  report: Report,
  start: () => Program,
  verify: () => Promise<void>,
): Promise<Sample[]> {
  const fleet = await startFleet(lab, HOSTS, (host) => ['--save-to', inbox(lab, host)])
  return report.repeat(async () => {
    const publisher = start()
    const [peaks, seconds] = await Promise.all([peaksDuring(publisher, fleet), publishSeconds(publisher, HOSTS.length)])
    await verify()
    return {seconds, peakMiB: Math.max(...Object.values(peaks))}
  })
}

const files: Load = (lab, report, mebibytes) => {
  const file = randomFile(lab.path(SENDER, 'release.bin'), mebibytes)
  return publications(
    lab,
    report,
    () => startPublisher(lab, ['--file', file.path]),
    () => verifyAndRemove(lab, HOSTS, file),
  )
}

const messages: Load = (lab, report, count) => {
  const lines = messageFile(lab.path(SENDER, 'messages'), count)
  return publications(
    lab,
    report,
    () => startPublisher(lab, [], {stdin: lines.path}),
    () => verifyOutput(lab, HOSTS, lines),
  )
}

const polls: Load = (lab, report, members) =>
  report.repeat(async () => {
    const simulation = lab.muster(0, ['simulate', 'probe', '--members', String(members), '--polls', '20', '--json'])
    const {elapsedMs} = await simulation.finish()
    if (JSON.parse(simulation.stdout).falseIdle !== 0) throw new Error(`A poll found nobody: ${simulation.stdout}`)
    return {seconds: elapsedMs / 1000}
  })

const LOADS: [name: string, unit: string, load: Load, size: number][] = [
  ['file', 'MiB', files, 32],
  ['messages', 'of 100 bytes', messages, 200_000],
  ['simulated polls', 'subscribers', polls, 1000],
]

export default {
  title: 'Ten times the load',
  method:
    "The file and the messages go to 2 subscribers on an unshaped link; the simulation runs 20 polls. Times run from the command's start to its exit. " +
    "Memory is the largest process's peak, and counts as flat if it grows by a quarter at most.",
  hosts: 3,
  runs: 3,
  async run(lab, report) {
    for (const [name, unit, load, size] of LOADS) {
      const measure = async (scaled: number): Promise<Sample> => {
        const samples = await load(lab, report, scaled)
        await lab.clear()
        const label = `${name}, ${scaled.toLocaleString('en-US')} ${unit}`
        const peaks = samples.flatMap(({peakMiB}) => peakMiB ?? [])
        return {
          seconds: report.record(
            label,
            's',
            samples.map(({seconds}) => seconds),
          ),
          peakMiB: peaks.length > 0 ? report.record(`${label}, memory`, 'MiB', peaks) : undefined,
        }
      }
      const [small, large] = [await measure(size), await measure(10 * size)]
      report.target(`${name}, growth in time`, large.seconds / small.seconds, '×', {atMost: 12})
      if (small.peakMiB) report.target(`${name}, growth in memory`, large.peakMiB! / small.peakMiB, '×', {atMost: 1.25})
    }
  },
} satisfies Case
