import {type Lab, range} from './lab.js'
import type {Program, ProgramOptions} from './program.js'

export const SENDER = 1
/** Every other host of the running case. */
export const RECEIVERS = range(2, Number(process.env.BENCH_HOSTS ?? SENDER))
export const TOPIC = 'bench'

export interface Fleet {
  readonly broker: Program
  readonly subscribers: readonly Program[]
}

/** A broker on the sender's host, and on each of `hosts` a subscriber that prints to the file `out`, or to its `lines`. */
export async function startFleet(
  lab: Lab,
  hosts: readonly number[],
  flags: (host: number) => string[] = () => [],
  printTo: 'out' | 'lines' = 'out',
): Promise<Fleet> {
  const broker = lab.muster(SENDER, ['broker', '--name', 'broker', '--json'])
  await broker.line(/"ready"/)
  const subscribers = hosts.map((host) =>
    lab.muster(host, ['subscribe', TOPIC, '--name', `h${host}`, ...flags(host)], {
      stdout: printTo === 'out' ? lab.path(host, 'out') : undefined,
    }),
  )
  await awaitSubscribers(lab, hosts)
  return {broker, subscribers}
}

export async function awaitSubscribers(lab: Lab, hosts: readonly number[], topic = TOPIC): Promise<void> {
  await lab.muster(SENDER, ['probe', topic, '--quorum', String(hosts.length), '--wait', '30s']).finish()
}

export function startPublisher(lab: Lab, flags: readonly string[], options?: ProgramOptions): Program {
  return lab.muster(SENDER, ['publish', TOPIC, '--json', ...flags], options)
}

/** Seconds from the command's start to its exit. The receipt must name exactly that many subscribers. */
export async function publishSeconds(publisher: Program, subscribers: number, timeoutMs?: number): Promise<number> {
  const {elapsedMs} = await publisher.finish(0, timeoutMs)
  const {delivered} = JSON.parse(publisher.stdout)
  if (delivered.length !== subscribers) throw new Error(`The receipt is short: ${publisher.stdout}`)
  return elapsedMs / 1000
}

/** A healthy run has no such event, so one spoils the measurement. */
export function alarms({broker}: Fleet): number {
  return broker.lines.filter(({text}) => ['stalled', 'failed'].includes(JSON.parse(text).type)).length
}

/** The highest resident memory of each role, in MiB, up to the publisher's end. */
export async function peaksDuring(publisher: Program, {broker, subscribers}: Fleet): Promise<Record<string, number>> {
  return {
    publisher: await publisher.peakMiBAtExit(),
    broker: broker.memoryMiB('peak'),
    subscriber: Math.max(...subscribers.map((subscriber) => subscriber.memoryMiB('peak'))),
  }
}
