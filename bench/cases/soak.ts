import {writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {setTimeout as sleep} from 'node:timers/promises'

import {type Case, median} from '../support/case.js'
import {TOPIC} from '../support/fleet.js'
import {type Lab, range, ROOT} from '../support/lab.js'
import {type Program, until} from '../support/program.js'

const CLIENTS = 8
const MINUTE_MS = 60_000
const subscriber = ['subscribe', TOPIC, '--save-to', 'FOLDER']
const STEADY: Record<number, string[]> = {
  1: ['broker', '--metrics', '9100'],
  2: ['broker'],
  3: subscriber,
  4: [...subscriber, '--keep-connection'],
  5: ['agent', '--on-event', 'true'],
}
const RESTLESS = [6, 7]

interface Vitals {
  readonly heapBytes: number
  readonly files: number
  readonly timers: number
}

function startMember(lab: Lab, host: number, args: readonly string[]): Program {
  const env = {NODE_OPTIONS: `--expose-gc --import ${join(ROOT, 'test/support/vitals.js')}`}
  const own = args.map((arg) => (arg === 'FOLDER' ? lab.path(host) : arg))
  return lab.muster(host, [...own, '--name', `h${host}`], {env, stdout: '/dev/null'})
}

async function vitalsOf(member: Program): Promise<Vitals> {
  member.stderr = ''
  member.kill('SIGUSR2')
  const reading = (): string | undefined => /^vitals (.*)\n/m.exec(member.stderr)?.[1]
  await until("a member's vitals", reading, 30_000)
  return JSON.parse(reading()!)
}

/** One fault and one client after another, for as long as `goOn` holds. Returns the number of restarts. */
async function churn(lab: Lab, goOn: () => boolean): Promise<number> {
  const file = lab.path(CLIENTS, 'release')
  writeFileSync(file, Buffer.alloc(1 << 20, 'muster'))
  const clients = [['members'], ['probe', TOPIC, '--all'], ['publish', TOPIC, '--file', file], ['events'], ['doctor']]
  const restless = RESTLESS.map((host) => startMember(lab, host, subscriber))
  let round = 0
  for (; goOn(); round++) {
    await sleep(2000)
    await lab.muster(CLIENTS, clients[round % clients.length]!).exited
    const index = round % RESTLESS.length
    if (round % 7 === 0) {
      restless[index]!.kill('SIGSTOP')
      await sleep(3000)
    }
    await restless[index]!.stop(round % 7 === 1 ? 'SIGTERM' : 'SIGKILL')
    if (round % 7 === 2) await sleep(2500)
    restless[index] = startMember(lab, RESTLESS[index]!, subscriber)
  }
  return round
}

export default {
  title: 'Soak',
  method:
    'Two brokers, two subscribers and an agent run at 5% loss on every host, for one minute a sample. Meanwhile two more subscribers are killed, frozen or stopped, and started again, every few seconds; one publisher sends 200 messages a second; and clients come and go, some with a file. The five are read each minute after a garbage collection. Growth is the median of the last third of the readings less that of the middle third, for the member that grew most.',
  hosts: CLIENTS,
  runs: 30,
  onRequest: true,
  async run(lab, report) {
    const steady = Object.entries(STEADY).map(([host, args]) => startMember(lab, Number(host), args))
    await lab.muster(CLIENTS, ['probe', TOPIC, '--quorum', '2', '--wait', '60s']).finish()
    for (const host of range(1, CLIENTS)) lab.lose(host, 5)
    const publisher = lab.muster(CLIENTS, ['publish', TOPIC, '--json', '--require', '2', '--expect', 'h3,h4'])
    const traffic = setInterval(() => publisher.child.stdin!.write(`${'.'.repeat(99)}\n`.repeat(20)), 100)
    let isOver = false
    const restarts = churn(lab, () => !isOver)
    const readings = await report.repeat(() => sleep(MINUTE_MS).then(() => Promise.all(steady.map(vitalsOf))))
    isOver = true
    clearInterval(traffic)
    report.record('restarts', 'restarts', [await restarts])
    publisher.child.stdin!.end()
    await publisher.finish()
    report.record('messages that both steady subscribers had', 'messages', [JSON.parse(publisher.stdout).messages])

    const third = Math.max(1, Math.floor(report.runs / 3))
    const judge = (what: string, unit: string, read: (vitals: Vitals) => number, atMost: number): void => {
      const growths = Object.entries(STEADY).map(([host, [role]], index) => {
        const samples = readings.map((all) => read(all[index]!))
        report.record(`${what}, ${role} h${host}`, unit, samples)
        return median(samples.slice(-third)) - median(samples.slice(-2 * third, -third))
      })
      report.target(`growth of ${what}`, Math.max(...growths), unit, {atMost})
    }
    judge('heap', 'MiB', ({heapBytes}) => heapBytes / 2 ** 20, 0.5)
    judge('sockets and files', 'open', ({files}) => files, 1)
    judge('timers', 'timers', ({timers}) => timers, 1)
  },
} satisfies Case
