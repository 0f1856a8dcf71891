import type {Case} from '../support/case.js'
import {inbox, verifyAndRemove} from '../support/file-contenders.js'
import {
  alarms,
  awaitSubscribers,
  publishSeconds,
  RECEIVERS,
  SENDER,
  startFleet,
  startPublisher,
} from '../support/fleet.js'
import {MIB, randomFile} from '../support/payloads.js'
import {until} from '../support/program.js'
import {roundTrips} from '../support/round-trips.js'

const joined = (lines: readonly {text: string}[]): string => lines.map(({text}) => text).join('\n')

export default {
  title: 'An urgent message during a bulk transfer',
  method:
    'While a 64 MiB file fills a 100 Mbit/s link to 2 subscribers, the same processes get messages on a topic with `priority=7`. ' +
    'A message has arrived when the benchmark has read it from the stdout of the last subscriber. The receipt adds the way back.',
  hosts: 3,
  runs: 5,
  async run(lab, report) {
    const file = randomFile(lab.path(SENDER, 'release.bin'), 64)
    lab.shape(SENDER, '100mbit')
    const fleet = await startFleet(lab, RECEIVERS, (host) => ['urgent', '--save-to', inbox(lab, host)], 'lines')
    await awaitSubscribers(lab, RECEIVERS, 'urgent')
    await lab.muster(SENDER, ['topic', 'set', 'urgent', 'priority=7']).finish()
    const runs = await report.repeat(async () => {
      const before = lab.traffic(SENDER).tx.bytes
      const bulk = startPublisher(lab, ['--file', file.path])
      await until('the bulk transfer', () => lab.traffic(SENDER).tx.bytes > before + MIB)
      const trips = await roundTrips(lab, {topic: 'urgent', count: 40, pauseMs: 40})
      if (!bulk.running) throw new Error('The bulk transfer ended before the last urgent message.')
      await publishSeconds(bulk, RECEIVERS.length)
      await verifyAndRemove(lab, RECEIVERS, file)
      const printed = fleet.subscribers.map(({lines}) => lines.splice(0))
      if (printed.some((lines) => joined(lines) !== joined(trips)))
        throw new Error('An urgent message was altered or lost.')
      return trips.map(({sentAtMs, receiptMs}, index) => ({
        arrivalMs: Math.max(...printed.map((lines) => lines[index]!.atMs)) - sentAtMs,
        receiptMs,
      }))
    })
    const column = (key: 'arrivalMs' | 'receiptMs'): number[] => runs.flat().map((trip) => trip[key])
    report.record('send to arrival', 'ms', column('arrivalMs'))
    report.record('send to receipt', 'ms', column('receiptMs'))
    report.target('slowest arrival', Math.max(...column('arrivalMs')), 'ms', {atMost: 50})
    report.target('members reported stalled or failed', alarms(fleet), '', {atMost: 0})
  },
} satisfies Case
