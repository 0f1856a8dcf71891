import type {Case} from '../support/case.js'
import {MUSTER, timeFile} from '../support/file-contenders.js'
import {RECEIVERS, SENDER} from '../support/fleet.js'
import {MIB, randomFile} from '../support/payloads.js'

const MEBIBYTES = 128

export default {
  title: 'A file on an unshaped link',
  method:
    `A ${MEBIBYTES} MiB file goes to 8 receivers, timed from the command's start to its exit. ` +
    'The bare loop sends as many bytes in full datagrams sealed with AES-256-GCM, which 8 Node processes open and throw away; ' +
    'it has no start-up, broker, repair, hash or disk in its time.',
  hosts: 9,
  runs: 3,
  async run(lab, report) {
    const file = randomFile(lab.path(SENDER, 'release.bin'), MEBIBYTES)
    const rate = (seconds: number): number => file.bytes / MIB / seconds
    const samples = await timeFile(lab, report, MUSTER, file)
    const muster = report.record(
      'muster',
      'MiB/s',
      samples.map(({seconds}) => rate(seconds)),
    )

    const receivers = RECEIVERS.map((host) =>
      lab.script(host, 'bare-loop.js', ['receive', lab.address(host), file.bytes]),
    )
    await Promise.all(receivers.map((receiver) => receiver.line(/^ready$/)))
    const bareRates = await report.repeat(async () => {
      const sender = lab.script(SENDER, 'bare-loop.js', ['send', lab.address(SENDER), file.bytes, RECEIVERS.length])
      await sender.finish()
      return rate(JSON.parse(sender.stdout).elapsedMs / 1000)
    })
    const bare = report.record('bare sealed loop', 'MiB/s', bareRates)
    report.target("rate over the bare loop's", muster / bare, '×', {atLeast: 0.7})
  },
} satisfies Case
