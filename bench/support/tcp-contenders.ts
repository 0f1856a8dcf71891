// muster against TCP: over a long path, and beside it on one bottleneck. TCP is iperf3, with the kernel's default congestion control.
import {mkdirSync} from 'node:fs'

import type {Case} from './case.js'
import {DELAY_TOOLS, delayLink} from './delay.js'
import {inbox, MUSTER, timeFile, verifyAndRemove} from './file-contenders.js'
import {publishSeconds, SENDER, startPublisher} from './fleet.js'
import type {Lab} from './lab.js'
import {MIB, randomFile} from './payloads.js'
import {type Program, until} from './program.js'

const RECEIVER = 2
const PATH_MEBIBYTES = 64
const SHARED_SECONDS = 4
/** It outlasts the measured flow even with the link to itself. */
const SHARED_MEBIBYTES = 11
/** The first flow has sent this much, and so filled the link, when the measured one starts. */
const HEAD_START_BYTES = MIB / 2

let nextPort = 5201

/** Starts a flow from the sender to the receiver. `extent` are the flags that end it. */
async function startTcp(lab: Lab, ...extent: string[]): Promise<Program> {
  const port = ['--port', String(nextPort++)]
  await lab.start(RECEIVER, ['iperf3', '--server', '--one-off', '--forceflush', ...port]).line(/listening/)
  return lab.start(SENDER, ['iperf3', '--client', lab.address(RECEIVER), '--json', ...port, ...extent])
}

/** As its receiver counts. */
async function tcpMegabits(flow: Program): Promise<number> {
  await flow.finish()
  return JSON.parse(flow.stdout).end.sum_received.bits_per_second / 1e6
}

export function pathCase(title: string, delayMs: number, jitterMs: number): Case {
  const jitter = jitterMs > 0 ? ` ± ${jitterMs} ms, which reorders them,` : ' ms'
  return {
    title,
    method:
      `${PATH_MEBIBYTES} MiB go to one receiver, over a link that delays frames by ${delayMs}${jitter} each way. ` +
      "muster's time runs from the command's start to its exit, and TCP's only while its data flows.",
    hosts: 2,
    needs: {iperf3: 'iperf3', ...DELAY_TOOLS},
    runs: 5,
    async run(lab, report) {
      const file = randomFile(lab.path(SENDER, 'release.bin'), PATH_MEBIBYTES)
      lab.sendSingleFrames(SENDER)
      await delayLink(lab, RECEIVER, delayMs, jitterMs)
      const samples = await timeFile(lab, report, MUSTER, file)
      const rates = samples.map(({seconds}) => (file.bytes * 8) / 1e6 / seconds)
      const wires = samples.map(({wire}) => wire)
      const muster = report.record('muster', 'Mbit/s', rates)
      report.record('muster, wire', '×', wires)
      if (report.solo) return
      const tcpRates = await report.repeat(async () => tcpMegabits(await startTcp(lab, '--bytes', String(file.bytes))))
      report.target("rate over TCP's", muster / report.record('TCP', 'Mbit/s', tcpRates), '×', {atLeast: 0.7})
    },
  }
}

/** The rate of a TCP flow that joins `first` on the link. */
async function tcpBeside(lab: Lab, first: Program): Promise<number> {
  const before = lab.traffic(SENDER).tx.bytes
  await until('the first flow', () => lab.traffic(SENDER).tx.bytes > before + HEAD_START_BYTES)
  const megabits = await tcpMegabits(await startTcp(lab, '--time', String(SHARED_SECONDS)))
  if (!first.running) throw new Error('The first flow ended before the measured one.')
  return megabits
}

export function sharingCase(title: string, lossPercent: number): Case {
  const loss = lossPercent > 0 ? ` The receiver drops ${lossPercent}% of what arrives.` : ''
  return {
    title,
    method:
      `A TCP flow runs for ${SHARED_SECONDS} s on a 20 Mbit/s link, one frame a packet, that is already full: ` +
      `with a file from muster, or with another TCP flow.${loss}`,
    hosts: 2,
    needs: {iperf3: 'iperf3'},
    runs: 5,
    async run(lab, report) {
      const file = randomFile(lab.path(SENDER, 'release.bin'), SHARED_MEBIBYTES)
      lab.shape(SENDER, '20mbit')
      lab.sendSingleFrames(SENDER)
      lab.lose(RECEIVER, lossPercent)
      mkdirSync(inbox(lab, RECEIVER))
      await MUSTER.start(lab)
      const fileSeconds: number[] = []
      const withMuster = await report.repeat(async () => {
        const publisher = startPublisher(lab, ['--file', file.path])
        const megabits = await tcpBeside(lab, publisher)
        fileSeconds.push(await publishSeconds(publisher, 1))
        await verifyAndRemove(lab, [RECEIVER], file)
        return megabits
      })
      report.record(`the ${SHARED_MEBIBYTES} MiB file, start to exit`, 's', fileSeconds)
      const besideMuster = report.record('beside muster', 'Mbit/s', withMuster)
      if (report.solo) return
      const withTcp = await report.repeat(async () => {
        await lab.clear()
        return tcpBeside(lab, await startTcp(lab, '--time', '60'))
      })
      const besideTcp = report.record('beside another flow', 'Mbit/s', withTcp)
      report.target("TCP's rate beside muster, over that beside TCP", besideMuster / besideTcp, '×', {atLeast: 2 / 3})
    },
  }
}
