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

export default {
  title: 'An urgent message during a bulk transfer',
  method:
    'While a 64 MiB file fills a 100 Mbit/s link to 2 subscribers, the same processes get messages on a topic with `priority=7`. ' +
    'The time runs until the receipt from both, so it includes the way back.',
  hosts: 3,
  runs: 1,
  async run(lab, report) {
    const file = randomFile(lab.path(SENDER, 'release.bin'), 64)
    lab.shape(SENDER, '100mbit')
    const fleet = await startFleet(lab, RECEIVERS, (host) => ['urgent', '--save-to', inbox(lab, host)])
    await awaitSubscribers(lab, RECEIVERS, 'urgent')
    await lab.muster(SENDER, ['topic', 'set', 'urgent', 'priority=7']).finish()
    const runs = await report.repeat(async () => {
      const before = lab.traffic(SENDER).tx.bytes
      const bulk = startPublisher(lab, ['--file', file.path])
      await until('the bulk transfer', () => lab.traffic(SENDER).tx.bytes > before + MIB)
      const times = await roundTrips(lab, RECEIVERS, {topic: 'urgent', count: 40, pauseMs: 40})
      if (!bulk.running) throw new Error('The bulk transfer ended before the last urgent message.')
      await publishSeconds(bulk, RECEIVERS.length)
      await verifyAndRemove(lab, RECEIVERS, file)
      return times
    })
    report.record('send to receipt', 'ms', runs.flat())
    report.target('slowest urgent message', Math.max(...runs.flat()), 'ms', {atMost: 50})
    report.target('members reported stalled or failed', alarms(fleet), '', {atMost: 0})
  },
} satisfies Case
