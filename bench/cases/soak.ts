import {writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {setTimeout as sleep} from 'node:timers/promises'

import {type Case, median} from '../support/case.js'
import {TOPIC} from '../support/fleet.js'
import {type Lab, range, ROOT} from '../support/lab.js'
import {loweredBuild} from '../support/lowered-build.js'
import {type Program, until} from '../support/program.js'

const CLIENTS = 9
const READING_MS = 1500
const WINDOW_MS = 30_000
const HOUR_MS = 3_600_000
const MIB = 2 ** 20
/** By then the histories are full, and every code path has run. */
const WARM_UP_MS = 90_000
const FEWEST_MINUTES = 5
const ALLOWED_MIB_PER_HOUR = 1.5
const PLANTED_MIB_PER_HOUR = 3

/** So low that every history fills, and every cache turns over, during the warm-up. */
const LOWERED = {
  eventHistory: 32,
  publisherHistory: 4,
  concurrentPolls: 8,
  restartHistory: 4,
  members: 16,
  DELTAS_KEPT: 16,
  IDLE_CHANNEL_MS: 10_000,
}
/** Compiled code and its feedback would go on growing in the heap for many minutes. */
const STEADY_HEAP = [
  '--jitless',
  '--no-expose-wasm',
  '--no-flush-bytecode',
  '--no-lazy-feedback-allocation',
  '--expose-gc',
]

const subscriber = ['subscribe', TOPIC, '--save-to', 'FOLDER']
const STEADY: Record<number, string[]> = {
  1: ['broker', '--metrics', '9100'],
  2: ['broker'],
  3: subscriber,
  4: [...subscriber, '--keep-connection'],
  5: ['agent', '--on-event', 'true'],
}
const RESTLESS = [6, 7]
/** An agent with a planted leak, which the soak has to find. */
const LEAKY = 8

interface Vitals {
  readonly heapBytes: number
  readonly files: number
  readonly timers: number
}

interface Reading extends Vitals {
  readonly atMs: number
}

interface Tally {
  restarts: number
  clients: number
  /** What ended with another exit status than it should have. */
  readonly failures: string[]
}

function startMember(lab: Lab, bin: string, host: number, args: readonly string[]): Program {
  const env = {LEAK_BYTES: String(Math.round((PLANTED_MIB_PER_HOUR * MIB * 1000) / HOUR_MS))}
  const imports = ['test/support/vitals.js', ...(host === LEAKY ? ['bench/programs/leak.js'] : [])]
  const node = [process.execPath, ...STEADY_HEAP, ...imports.map((path) => `--import=${join(ROOT, path)}`)]
  const own = args.map((arg) => (arg === 'FOLDER' ? lab.path(host) : arg))
  return lab.start(host, [...node, bin, ...own, '--name', `h${host}`], {env, stdout: '/dev/null'})
}

async function read(member: Program): Promise<Reading> {
  if (!member.running) throw new Error(`A steady member has ended.\n${member.stderr}`)
  member.stderr = ''
  member.kill('SIGUSR2')
  const reading = (): string | undefined => /^vitals (.*)\n/m.exec(member.stderr)?.[1]
  await until("a member's vitals", reading, 30_000)
  return {...JSON.parse(reading()!), atMs: performance.now()}
}

async function noteExit(tally: Tally, what: string, program: Program, allowed: readonly number[]): Promise<void> {
  const {code} = await program.exited
  if (code !== null && allowed.includes(code)) return
  tally.failures.push(what)
  console.error(`${what} exited with ${code}.\n${program.stdout.slice(-1000)}\n${program.stderr.slice(-1000)}`)
}

/** Kills, freezes or stops one subscriber after the other, and starts it again. */
async function churn(lab: Lab, tally: Tally, goOn: () => boolean): Promise<void> {
  const start = (host: number): Program =>
    lab.muster(host, ['subscribe', TOPIC, '--name', `h${host}`], {stdout: '/dev/null'})
  const restless = RESTLESS.map(start)
  for (; goOn(); tally.restarts++) {
    await sleep(1000)
    const [index, turn] = [tally.restarts % RESTLESS.length, tally.restarts % 7]
    const victim = restless[index]!
    await until('a subscriber to join', () => victim.stderr.includes('subscribed to') || !victim.running)
    if (!victim.running) await noteExit(tally, 'A subscriber that nobody had stopped', victim, [])
    if (turn === 0) {
      victim.kill('SIGSTOP')
      await sleep(3000)
    }
    await victim.stop(turn === 1 ? 'SIGTERM' : 'SIGKILL')
    if (turn === 1) await noteExit(tally, 'A subscriber that was asked to leave', victim, [0])
    if (turn === 2) await sleep(2500)
    restless[index] = start(RESTLESS[index]!)
  }
}

/** One client after another. Each asks about the steady members alone, so it must say yes. */
async function visit(lab: Lab, tally: Tally, goOn: () => boolean): Promise<void> {
  const file = lab.path(CLIENTS, 'release')
  writeFileSync(file, Buffer.alloc(MIB, 'muster'))
  const clients = [
    ['members', '--expect', 'h1,h2,h3,h4,h5'],
    ['probe', TOPIC, '--quorum', '2'],
    ['publish', TOPIC, '--file', file, '--require', '2', '--expect', 'h3,h4'],
    ['events'],
    ['doctor', '--json', '--member', 'h1', '--member', 'h3', '--member', 'h5'],
  ]
  for (; goOn(); tally.clients++) {
    await sleep(1000)
    const args = clients[tally.clients % clients.length]!
    const client = lab.muster(CLIENTS, args)
    await client.exited
    await noteExit(tally, `muster ${args[0]}`, client, args[0] === 'doctor' ? doctorMayExit(client) : [0])
  }
}

/** It may warn of the loss, and may catch a subscriber that has just started in a ring of its own. */
function doctorMayExit({stdout}: Program): number[] {
  const {findings = []}: {findings?: {severity: string; code: string; message: string}[]} = JSON.parse(stdout || '{}')
  const errors = findings.filter(({severity}) => severity === 'error')
  const isNewcomer = (message: string): boolean => RESTLESS.some((host) => message.includes(`h${host} does not see`))
  return errors.length > 0 && errors.every(({message}) => isNewcomer(message)) ? [2] : [0, 1]
}

/** The lowest reading of each window, which leaves out work in flight. The last window takes up the remainder. */
function floors(readings: readonly Reading[]): Reading[] {
  const startMs = readings[0]!.atMs
  const count = Math.round((readings.at(-1)!.atMs - startMs) / WINDOW_MS)
  const lowest: Reading[] = []
  for (const reading of readings) {
    const window = Math.min(count - 1, Math.floor((reading.atMs - startMs) / WINDOW_MS))
    if (reading.heapBytes < (lowest[window]?.heapBytes ?? Infinity)) lowest[window] = reading
  }
  return lowest.filter(Boolean)
}

/** The median of the slopes between all pairs of floors (Theil and Sen). */
function mibPerHour(readings: readonly Reading[]): number {
  const slopes = floors(readings).flatMap((early, at, all) =>
    all.slice(at + 1).map((late) => (late.heapBytes - early.heapBytes) / (late.atMs - early.atMs)),
  )
  return (median(slopes) * HOUR_MS) / MIB
}

/** How far the least of the later half lies above the least of the earlier. */
function riseOfFloor(samples: readonly number[]): number {
  const half = samples.length >> 1
  return Math.min(...samples.slice(half)) - Math.min(...samples.slice(0, half))
}

export default {
  title: 'Soak',
  method:
    'Two brokers, two subscribers and an agent run at 5% loss on every host, for as many minutes as there are runs (5 or more). Meanwhile two more subscribers are killed, frozen or stopped, and started again, every few seconds; one publisher sends 200 messages a second; and clients come and go, some with a file, and each must exit 0 (`doctor` may warn, or find a newcomer still apart). The five run with the limits on their histories lowered, so that these fill in the first 90 s, and without a compiler, whose output would grow in the heap. From then on they are read about every 2 s after a garbage collection, and the lowest reading of each 30 s is kept. Growth is the median slope between all pairs of those, for the member that grew most. One more agent leaks 3 MiB an hour on purpose, and must be found out by the same measure.',
  hosts: CLIENTS,
  runs: 30,
  onRequest: true,
  async run(lab, report) {
    if (report.runs < FEWEST_MINUTES)
      throw new Error(`The soak can tell nothing in fewer than ${FEWEST_MINUTES} minutes.`)
    const endMs = performance.now() + report.runs * 60_000
    const bin = loweredBuild(lab.path(0, 'muster'), LOWERED)
    const watched = Object.entries({...STEADY, [LEAKY]: ['agent']}).map(([host, args]) => ({
      label: `${Number(host) === LEAKY ? 'leaky ' : ''}${args[0]} h${host}`,
      member: startMember(lab, bin, Number(host), args),
      readings: [] as Reading[],
    }))
    await lab.muster(CLIENTS, ['probe', TOPIC, '--quorum', '2', '--wait', '60s']).finish()
    await lab.muster(CLIENTS, ['members', '--min', String(watched.length), '--wait', '60s']).finish()
    for (const host of range(1, CLIENTS)) lab.lose(host, 5)
    const publisher = lab.muster(CLIENTS, ['publish', TOPIC, '--json', '--require', '2', '--expect', 'h3,h4'])
    const traffic = setInterval(() => publisher.child.stdin!.write(`${'.'.repeat(99)}\n`.repeat(20)), 100)
    const tally: Tally = {restarts: 0, clients: 0, failures: []}
    const goOn = (): boolean => performance.now() < endMs

    const watch = async (): Promise<void> => {
      for (const warmAtMs = performance.now() + WARM_UP_MS; goOn(); await sleep(READING_MS)) {
        for (const {member, readings} of watched) {
          const reading = await read(member)
          if (reading.atMs >= warmAtMs) readings.push(reading)
        }
      }
    }
    await Promise.all([watch(), churn(lab, tally, goOn), visit(lab, tally, goOn)])
    clearInterval(traffic)
    publisher.child.stdin!.end()
    await publisher.finish()

    report.record('length', 'minutes', [report.runs])
    report.record('restarts', 'restarts', [tally.restarts])
    report.record('clients', 'clients', [tally.clients])
    report.record('messages that both steady subscribers had', 'messages', [JSON.parse(publisher.stdout).messages])
    const growths = watched.map(({label, readings}) =>
      report.record(`growth of heap, ${label}`, 'MiB/h', [mibPerHour(readings)]),
    )
    const steady = watched.slice(0, -1)
    const rise = (what: 'files' | 'timers'): number =>
      Math.max(...steady.map(({readings}) => riseOfFloor(readings.map((reading) => reading[what]))))
    report.target('growth of heap', Math.max(...growths.slice(0, -1)), 'MiB/h', {below: ALLOWED_MIB_PER_HOUR})
    report.target('growth of the planted leak', growths.at(-1)!, 'MiB/h', {atLeast: ALLOWED_MIB_PER_HOUR})
    report.target('growth of sockets and files', rise('files'), 'open', {atMost: 1})
    report.target('growth of timers', rise('timers'), 'timers', {atMost: 1})
    report.target('wrong exit statuses', tally.failures.length, 'exits', {atMost: 0})
  },
} satisfies Case
