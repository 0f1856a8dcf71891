import {truncateSync, writeFileSync} from 'node:fs'

import type {Case, Report} from './case.js'
import {publishSeconds, RECEIVERS, SENDER, startFleet, startPublisher} from './fleet.js'
import type {Lab} from './lab.js'
import {messageFile, type Payload, verify} from './payloads.js'
import {until} from './program.js'

/** Checks that each receiver's output is exactly the payload, and empties it. */
export async function verifyOutput(lab: Lab, hosts: readonly number[], lines: Payload): Promise<void> {
  const outputs = hosts.map((host) => lab.path(host, 'out'))
  await verify(outputs, lines)
  for (const path of outputs) truncateSync(path)
}

async function timeMuster(lab: Lab, report: Report, lines: Payload): Promise<number[]> {
  await startFleet(lab, RECEIVERS)
  return report.repeat(async () => {
    const seconds = await publishSeconds(startPublisher(lab, [], {stdin: lines.path}), RECEIVERS.length)
    await verifyOutput(lab, RECEIVERS, lines)
    return seconds
  })
}

async function timeNats(lab: Lab, report: Report, lines: Payload, count: number): Promise<number[]> {
  // With its defaults the server would drop these subscribers as slow consumers.
  const config = lab.path(SENDER, 'nats.conf')
  writeFileSync(config, 'max_pending: 1GB\nwrite_deadline: "120s"\n')
  const server = lab.start(SENDER, ['nats-server', '--addr', lab.address(SENDER), '--config', config])
  await until('nats-server', () => server.stderr.includes('Server is ready'))
  const subscribers = RECEIVERS.map((host) =>
    lab.script(host, 'nats-subscribe.js', [lab.address(SENDER), lab.path(host, 'out'), count]),
  )
  await Promise.all(subscribers.map((subscriber) => subscriber.line(/^ready$/)))
  return report.repeat(async (run) => {
    const publisher = lab.script(SENDER, 'nats-publish.js', [lab.address(SENDER), lines.path])
    const last = new RegExp(`^received ${(run + 1) * count}$`)
    const ends = await Promise.all(subscribers.map((subscriber) => subscriber.line(last)))
    await verifyOutput(lab, RECEIVERS, lines)
    return (Math.max(...ends.map(({atMs}) => atMs)) - publisher.startedAtMs) / 1000
  })
}

export function messageCase(setting: {link: string; rate: string; count: number; timesNats: number}): Case {
  const {link, rate, count, timesNats} = setting
  return {
    title: `Messages with receipts at ${link}`,
    method:
      `${count.toLocaleString('en-US')} messages of 100 bytes go to 8 subscribers, which write them to files. ` +
      "muster's time runs from the start of `publish` to its exit with a complete receipt. " +
      'Core NATS gives no receipt, so its time ends when the last subscriber has the last message.',
    hosts: 9,
    needs: {'nats-server': 'nats-server'},
    runs: 5,
    async run(lab, report) {
      const lines = messageFile(lab.path(SENDER, 'messages'), count)
      const rates = (times: number[]): number[] => times.map((seconds) => count / seconds)
      lab.shape(SENDER, rate)
      const muster = report.record('muster', 'messages/s', rates(await timeMuster(lab, report, lines)))
      if (report.solo) return
      await lab.clear()
      const nats = report.record('core NATS', 'messages/s', rates(await timeNats(lab, report, lines, count)))
      report.target('rate over that of core NATS', muster / nats, '×', {atLeast: timesNats})
    },
  }
}
