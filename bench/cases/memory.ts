import {spawnSync} from 'node:child_process'
import {readFileSync} from 'node:fs'
import {setTimeout as sleep} from 'node:timers/promises'

import type {Case} from '../support/case.js'
import {inbox, verifyAndRemove} from '../support/file-contenders.js'
import {peaksDuring, publishSeconds, SENDER, startFleet, startPublisher} from '../support/fleet.js'
import type {Lab} from '../support/lab.js'
import {randomFile} from '../support/payloads.js'

const ENDLESS_MS = 12_000

async function hugeFile(lab: Lab): Promise<Record<string, number>> {
  const file = randomFile(lab.path(SENDER, 'image.bin'), 2048)
  const fleet = await startFleet(lab, [2], (host) => ['--save-to', inbox(lab, host)])
  const publisher = startPublisher(lab, ['--file', file.path])
  const [peaks] = await Promise.all([peaksDuring(publisher, fleet), publishSeconds(publisher, 1, 600_000)])
  await verifyAndRemove(lab, [2], file)
  return peaks
}

async function endlessInput(lab: Lab): Promise<Record<string, number>> {
  const [input, output, kept] = [lab.path(SENDER, 'in'), lab.path(3, 'out'), lab.path(3, 'kept')]
  spawnSync('mkfifo', [input, output])
  // The reader takes 64 KiB ten times a second. The writer would give 10^12 lines as fast as it is let.
  lab.start(0, ['sh', '-c', 'while head -c 65536; do sleep 0.1; done < "$0" > "$1"', output, kept])
  lab.start(0, ['sh', '-c', 'exec seq 1000000000000 > "$0"', input])
  const fleet = await startFleet(lab, [3])
  const publisher = startPublisher(lab, [], {stdin: input})
  const peaks = peaksDuring(publisher, fleet)
  await sleep(ENDLESS_MS)
  if (!publisher.running) throw new Error(`The publisher gave up: ${publisher.stdout}`)
  publisher.kill()
  const lines = readFileSync(kept, 'utf8').split('\n').slice(0, -1)
  if (lines.length < 100_000 || lines.some((line, index) => Number(line) !== index + 1)) {
    throw new Error(`The slow reader's ${lines.length} lines are too few, or out of order.`)
  }
  return peaks
}

export default {
  title: 'Memory under a huge file and an endless input',
  method:
    'The highest resident memory of each process while a 2 GiB file goes to one subscriber, ' +
    `and during ${ENDLESS_MS / 1000} s of endless short lines into a subscriber whose reader takes at most 640 KiB a second.`,
  hosts: 3,
  runs: 1,
  async run(lab, report) {
    for (const [load, measure] of [
      ['2 GiB file', hugeFile],
      ['endless stdin', endlessInput],
    ] as const) {
      const runs = await report.repeat(() => measure(lab).finally(() => lab.clear()))
      for (const role of Object.keys(runs[0]!))
        report.record(
          `${role}, ${load}`,
          'MiB',
          runs.map((peaks) => peaks[role]!),
        )
      report.target(`largest process, ${load}`, Math.max(...runs.flatMap(Object.values)), 'MiB', {below: 256})
    }
  },
} satisfies Case
