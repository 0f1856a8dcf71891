import {setTimeout as sleep} from 'node:timers/promises'

import {MusterError} from '../../core/errors.js'
import {openPublisher} from '../delivery/publisher/publisher.js'
import {type Actor, serviceSection, type Stage} from './stage.js'

const CAST = {
  broker: 'broker',
  'web-1': 'subscribe deploys config --tag zone=east',
  'web-2': 'subscribe deploys config --tag zone=east',
  'web-3': 'subscribe deploys config --tag zone=west',
  'worker-1': 'subscribe jobs config --tag zone=east',
  'worker-2': 'subscribe jobs config --tag zone=west',
  'db-1': 'serve --config db-1.toml --broker false --tag zone=west',
}
type Name = keyof typeof CAST

/** For each topic, the bytes to send in one beat. */
const TRAFFIC: Readonly<Record<string, (beat: number) => number>> = {
  jobs: (beat) => 3000 + 2500 * Math.sin(beat / 9),
  deploys: (beat) => (beat % 36 < 12 ? 30_000 : 0),
  config: (beat) => (beat % 12 === 0 ? 400 : 0),
}
const BEAT_MS = 250
const BETWEEN_FAULTS_MS = 12_000
/** Long enough for the last restart to stop being recent, so that the dashboard turns green again. */
const CALM_MS = 70_000
const OUTAGE_MS = 4000

/** A small cluster with traffic and a fault now and then, until `signal` aborts. */
export async function runPlayground(stage: Stage, signal: AbortSignal): Promise<void> {
  const actors = new Map<Name, Actor>()
  const start = (name: Name): void =>
    void actors.set(name, stage.start([...CAST[name].split(' '), '--name', name, '--allow-inject']))
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, {signal})
  const crash = async (name: Name, downMs: number): Promise<void> => {
    await actors.get(name)!.kill()
    await pause(downMs)
    start(name)
  }
  const inject = (line: string): Promise<unknown> => stage.start(['inject', ...line.split(' ')]).exited
  const breakDatabase = async (): Promise<void> => {
    stage.write('postgres.broken', 'too many connections')
    await pause(2 * OUTAGE_MS)
    stage.remove('postgres.broken')
  }
  const faults = [
    () => inject(`pause worker-1 --for ${OUTAGE_MS}ms`),
    breakDatabase,
    () => inject('restart web-2'),
    () => inject('loss worker-2 --rate 20% --for 8s'),
    () => crash('web-3', OUTAGE_MS),
  ]

  const causeFaults = async (): Promise<never> => {
    for (await pause(BETWEEN_FAULTS_MS); ; await pause(CALM_MS)) {
      for (const fault of faults) await Promise.all([fault(), pause(BETWEEN_FAULTS_MS)])
    }
  }
  const sendTraffic = async (topic: string): Promise<never> => {
    for (; ; await pause(BEAT_MS)) {
      try {
        const publisher = await openPublisher(topic, {...stage.options, name: 'demo', waitMs: 30_000, signal})
        for (let beat = 0; ; beat++) {
          const bytes = Math.round(TRAFFIC[topic]!(beat))
          const beatOver = pause(BEAT_MS)
          // A late receipt is not waited for, so that a stalled subscriber shows a growing lag.
          await (bytes > 0
            ? Promise.race([publisher.send('.'.repeat(bytes)).then(() => beatOver), beatOver])
            : beatOver)
          await publisher.drained()
        }
      } catch (error) {
        // The user may restart the broker.
        if (!(error instanceof MusterError)) throw error
      }
    }
  }

  stage.write('db-1.toml', `state-dir = "state"\n${serviceSection('postgres')}`)
  for (const name of Object.keys(CAST) as Name[]) start(name)
  await Promise.all([causeFaults(), ...Object.keys(TRAFFIC).map(sendTraffic)]).catch((error: unknown) => {
    if (!signal.aborted) throw error
  })
}
