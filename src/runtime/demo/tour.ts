import {setTimeout as sleep} from 'node:timers/promises'

import {MusterError} from '../../core/errors.js'
import {type Actor, serviceSection, type Stage} from './stage.js'

const TOPIC = 'deploys'
const SUBSCRIBERS = ['web-1', 'web-2', 'web-3']
const PATIENCE_MS = 15_000
const WAIT = `--wait ${PATIENCE_MS / 1000}s`

/** Where the tour is told. */
export interface Narrator {
  heading(text: string): void
  command(line: string): void
  output(text: string): void
}

function stepFailed(what: string, {stderr}: Actor): MusterError {
  return new MusterError(
    'DEMO_FAILED',
    `The tour failed: ${what}. ${stderr.trim().split('\n').slice(-3).join(' ')}`.trim(),
    ['The tour needs UDP, TCP and multicast on loopback, and a machine that is not overloaded.'],
  )
}

/** Runs the main commands for real, and checks that each does what the narration says. */
export async function tour(stage: Stage, narrator: Narrator, signal: AbortSignal): Promise<void> {
  const start = (line: string, suffix = ' &'): Actor => {
    signal.throwIfAborted()
    narrator.command(`muster ${line}${suffix}`)
    return stage.start(line.split(' '))
  }
  const run = async (line: string, expectedStatus = 0): Promise<void> => {
    const actor = start(line, '')
    const status = await actor.exited
    signal.throwIfAborted()
    narrator.output(actor.stdout)
    if (status !== expectedStatus) throw stepFailed(`\`muster ${line}\` exited ${status}, not ${expectedStatus}`, actor)
  }
  const awaitOutput = async (actor: Actor, pattern: RegExp): Promise<void> => {
    for (const giveUpAtMs = performance.now() + PATIENCE_MS; !pattern.test(actor.stdout);) {
      if (performance.now() > giveUpAtMs) throw stepFailed(`a member never printed ${pattern}`, actor)
      await sleep(20, undefined, {signal})
    }
  }
  const subscribe = (name: string): Actor => start(`subscribe ${TOPIC} --name ${name}`)
  const kill = (actor: Actor, name: string): Promise<void> => {
    narrator.command(`kill -9 ${actor.child.pid}  # ${name}`)
    return actor.kill()
  }

  narrator.heading('Start a broker and three subscribers.')
  const broker = start('broker --name broker')
  const subscribers = SUBSCRIBERS.map(subscribe)

  narrator.heading('Who is alive?')
  await run(`members --min 4 ${WAIT}`)

  narrator.heading('Who received it? The receipt names them.')
  await run(`publish ${TOPIC} v1.4.2 --expect ${SUBSCRIBERS.join(',')} ${WAIT}`)
  await Promise.all(subscribers.map((subscriber) => awaitOutput(subscriber, /^v1\.4\.2$/m)))

  narrator.heading('Is anybody listening? One answer is enough, so the others keep quiet.')
  await run(`probe ${TOPIC}`)

  narrator.heading('Who just restarted? web-2 dies and returns at once, as under a supervisor.')
  await kill(subscribers[1]!, 'web-2')
  subscribe('web-2')
  await awaitOutput(broker, /restarted +web-2/)
  await run('events --type restarted')

  narrator.heading('A host runs one daemon, which checks the services in its config.')
  const config = `state-dir = "state"\n\n${serviceSection('postgres')}`
  stage.write('db-1.toml', config)
  narrator.command('cat db-1.toml')
  narrator.output(config)
  start('serve --name db-1 --config db-1.toml')
  await run(`status --to db-1 ${WAIT}`)

  narrator.heading('Its service fails, and `status` exits 1 until it recovers.')
  narrator.command("echo 'too many connections' > postgres.broken")
  stage.write('postgres.broken', 'too many connections')
  await awaitOutput(broker, /service-failed +db-1/)
  await run('status', 1)
  narrator.command('rm postgres.broken')
  stage.remove('postgres.broken')
  await run(`status --to db-1 ${WAIT}`)

  narrator.heading('web-3 dies for good. The receipt says so, and the exit status is 1.')
  await kill(subscribers[2]!, 'web-3')
  await awaitOutput(broker, /failed +web-3/)
  await run(`publish ${TOPIC} v1.4.3`, 1)
}
