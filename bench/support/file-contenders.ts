// Each contender sends one file from the sender to all receivers, `runs` times, and every copy is checked.
import {mkdirSync, rmSync} from 'node:fs'
import {basename, join} from 'node:path'

import type {Bound, Report} from './case.js'
import {publishSeconds, RECEIVERS, SENDER, startFleet, startPublisher} from './fleet.js'
import type {Lab} from './lab.js'
import {type Payload, randomFile, verify} from './payloads.js'
import {until} from './program.js'

interface Contender {
  readonly name: string
  /** Tries for each sample; one by default. */
  readonly attempts?: number
  start(lab: Lab): Promise<unknown>
  /** Seconds from the sender's start to its exit. */
  send(lab: Lab, file: Payload): Promise<number>
}

export const inbox = (lab: Lab, host: number): string => lab.path(host, 'inbox')
const copy = (lab: Lab, host: number, file: Payload): string => join(inbox(lab, host), basename(file.path))

export const MUSTER: Contender = {
  name: 'muster',
  start: (lab) => startFleet(lab, RECEIVERS, (host) => ['--save-to', inbox(lab, host)]),
  send: (lab, file) => publishSeconds(startPublisher(lab, ['--file', file.path]), RECEIVERS.length),
}

const uftpId = (host: number): string => `0x${host.toString(16).padStart(8, '0')}`
const hasJoined = (lab: Lab, host: number, group: string): boolean => lab.exec(host, 'ip', 'maddr').includes(group)

function uftp(name: string, cipher: string): Contender {
  return {
    name,
    async start(lab) {
      for (const host of RECEIVERS) {
        lab.start(host, ['uftpd', '-d', '-I', 'eth0', '-B', '4194304', '-U', uftpId(host), '-D', inbox(lab, host)])
      }
      await until('uftpd', () => RECEIVERS.every((host) => hasJoined(lab, host, '230.4.4.1')))
    },
    async send(lab, file) {
      // Naming the receivers ends the announcement as soon as all have registered.
      const flags = `-Y ${cipher} -I eth0 -R -1 -b 1400 -r 0.02:0.01:1 -H ${RECEIVERS.map(uftpId).join(',')}`
      return (await lab.start(SENDER, ['uftp', ...flags.split(' '), file.path]).finish()).elapsedMs / 1000
    },
  }
}

export const ENCRYPTED_UFTP = uftp('UFTP with AES-GCM', 'aes256-gcm -h sha256')

const UDPCAST_PATIENCE_MS = 20_000
const UDPCAST_ATTEMPTS = 4

async function udpcastOnce(lab: Lab, file: Payload): Promise<number> {
  const common = '--interface eth0 --mcast-rdv-address 239.255.99.2 --nokbd --no-progress'.split(' ')
  const receivers = RECEIVERS.map((host) =>
    lab.start(host, ['udp-receiver', ...common, '--nosync', '--file', copy(lab, host, file)]),
  )
  await until('udp-receiver', () => receivers.every(({stderr}) => stderr.includes('UDP receiver for')))
  // Large slices nearly halve its time under loss.
  const flags = `--full-duplex --slice-size 1024 --min-slice-size 1024 --min-receivers ${RECEIVERS.length} --rexmit-hello-interval 20`
  const sender = lab.start(SENDER, ['udp-sender', ...common, ...flags.split(' '), '--file', file.path])
  const {elapsedMs} = await sender.finish(0, UDPCAST_PATIENCE_MS)
  // A receiver lingers in case its last acknowledgement was lost, which is no part of the time.
  await Promise.all(receivers.map((receiver) => receiver.finish(0, UDPCAST_PATIENCE_MS)))
  return elapsedMs / 1000
}

// Under loss a run of udpcast now and then hangs. Such a run is not held against it.
const UDPCAST: Contender = {name: 'udpcast', attempts: UDPCAST_ATTEMPTS, start: async () => {}, send: udpcastOnce}

export async function verifyAndRemove(lab: Lab, hosts: readonly number[], file: Payload): Promise<void> {
  const copies = hosts.map((host) => copy(lab, host, file))
  await verify(copies, file)
  for (const path of copies) rmSync(path)
}

export async function timeFile(
  lab: Lab,
  report: Report,
  contender: Contender,
  file: Payload,
): Promise<{seconds: number; wire: number}[]> {
  for (const host of RECEIVERS) mkdirSync(inbox(lab, host), {recursive: true})
  await contender.start(lab)
  const sample = async (attemptsLeft: number): Promise<{seconds: number; wire: number}> => {
    try {
      const before = lab.traffic(SENDER).tx.bytes
      const seconds = await contender.send(lab, file)
      const wire = (lab.traffic(SENDER).tx.bytes - before) / file.bytes
      await verifyAndRemove(lab, RECEIVERS, file)
      return {seconds, wire}
    } catch (error) {
      if (attemptsLeft === 1) throw new Error(`A run of ${contender.name} failed.`, {cause: error})
      console.error(`A run of ${contender.name} failed, and is repeated.`)
      await lab.clear()
      return sample(attemptsLeft - 1)
    }
  }
  const samples = await report.repeat(() => sample(contender.attempts ?? 1))
  await lab.clear()
  return samples
}

export const FILE_PEERS = {uftp: 'uftp', uftpd: 'uftp', 'udp-sender': 'udpcast', 'udp-receiver': 'udpcast'}

export const PLAIN_PEERS = [uftp('UFTP', 'none'), UDPCAST]

export const FILE_TIME = "The time runs from the sending command's start to its exit."

export interface Race {
  readonly mebibytes: number
  readonly peers: readonly Contender[]
  /** The sender's uplink, for instance `100mbit`. Unshaped by default. */
  readonly rate?: string
  readonly lossPercent?: number
  /** Each packet is a frame of its own. Only then do the counters show the true wire. */
  readonly singleFrames?: boolean
  /** On muster's time over the fastest peer's. */
  readonly time: Bound
  /** On the bytes that muster sends over the file's. */
  readonly wire?: Bound
}

/** Sends one file with muster and with each peer. */
export async function raceFile(lab: Lab, report: Report, race: Race): Promise<void> {
  const file = randomFile(lab.path(SENDER, 'release.bin'), race.mebibytes)
  if (race.rate) lab.shape(SENDER, race.rate)
  if (race.singleFrames) lab.sendSingleFrames(SENDER)
  for (const host of RECEIVERS) lab.lose(host, race.lossPercent ?? 0)

  const measure = async (contender: Contender): Promise<number> => {
    const samples = await timeFile(lab, report, contender, file)
    const column = (key: 'seconds' | 'wire'): number[] => samples.map((sample) => sample[key])
    const seconds = report.record(contender.name, 's', column('seconds'))
    if (race.singleFrames) {
      const wire = report.record(`${contender.name}, wire`, '×', column('wire'))
      if (contender === MUSTER && race.wire) report.target('wire', wire, '×', race.wire)
    }
    return seconds
  }
  const muster = await measure(MUSTER)
  if (report.solo) return
  let fastest = Infinity
  for (const peer of race.peers) fastest = Math.min(fastest, await measure(peer))
  report.target("time over the fastest peer's", muster / fastest, '×', race.time)
}
