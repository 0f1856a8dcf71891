import {existsSync, readFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {newsAt, startAgents} from '../support/agents.js'
import {BIN, newCluster, until} from '../support/cluster.js'

test('an agent lives as long as its program, and the cluster sees how that ended', async () => {
  const cluster = newCluster()
  const {watcher} = await startAgents(cluster, {watcher: []})
  const wrap = (name, script, options) => cluster.start(['agent', '--name', name, '--', 'sh', '-c', script], options)

  expect(await wrap('done', 'cat', {input: 'bytes\r\n'}).result()).toMatchObject({code: 0, stdout: 'bytes\r\n'})
  await watcher.record({type: 'left', member: 'done'})
  expect(await wrap('broken', 'exit 7').exited).toBe(7)
  expect(await wrap('shot', 'kill -9 $$').exited).toBe('SIGKILL')
  for (const member of ['broken', 'shot']) await watcher.record({type: 'failed', member, cause: 'crashed'})

  const stopped = wrap('stopped', 'trap "exit 5" TERM; echo up; while :; do sleep 0.05; done')
  await until(() => stopped.stdout.includes('up'))
  expect(await stopped.kill('SIGTERM')).toBe(5)
  await watcher.record({type: 'left', member: 'stopped'})

  const missing = await cluster
    .run(['agent', '--', 'no-such-program', '--help'])
    .then(({code, stderr}) => [code, stderr])
  expect(missing).toEqual([3, expect.stringContaining('Cannot run "no-such-program"')])
})

test('a twin exits 3 naming the holder, and never runs its program; a default name gets a number', async () => {
  const cluster = newCluster()
  const holder = await cluster.member(['agent'])
  const twin = await cluster.run(['agent', '--name', holder.ready.name, '--', 'touch', 'ran'])
  expect(twin).toMatchObject({code: 3, stderr: expect.stringContaining(holder.ready.instance)})
  expect(existsSync(join(cluster.dir, 'ran'))).toBe(false)
  expect((await cluster.member(['agent'])).ready.name).toBe(`${holder.ready.name}~2`)
  expect(newsAt(holder)).toEqual([])
})

test('a hook gets each event in order, as JSON and as variables, and names stay text', async () => {
  const cluster = newCluster()
  const hook = 'cat /dev/stdin >> events; printf "%s %s\\n" "$MUSTER_EVENT" "$MUSTER_MEMBER" >> variables; exit 4'
  const name = '$(touch${IFS}ran);`id`'
  const {a, [name]: other} = await startAgents(cluster, {a: ['--on-event', hook], [name]: []})
  await other.kill('SIGTERM')
  await until(() => a.stderr.includes('exited with 4 on "left'))
  const lines = (file) => readFileSync(join(cluster.dir, file), 'utf8').trimEnd().split('\n')
  expect(lines('variables')).toEqual(['joined a', `joined ${name}`, `left ${name}`])
  expect(lines('events').map((line) => JSON.parse(line))).toEqual(a.records().slice(1))
  expect(existsSync(join(cluster.dir, 'ran'))).toBe(false)
})

test('heartbeats stay on time beside a hook that sleeps, and a stdout that nobody reads', async () => {
  const cluster = newCluster()
  const {watcher, sleeper} = await startAgents(cluster, {
    watcher: [],
    sleeper: ['--on-event', 'sleep 60', '--on-event-timeout', '2500ms'],
  })
  // The program fills the pipe that it shares with its agent, so not one more event fits.
  const args = [BIN, 'agent', '--json', '--name', 'unread', '--', 'yes']
  const unread = cluster.spawn(process.execPath, args, {readStdout: false})
  await watcher.record({type: 'joined', member: 'unread'})
  await startAgents(cluster, {late: []})
  const kills = () => sleeper.stderr.split('was killed after 2500 ms').length - 1
  await until(() => kills() === 4)
  expect(newsAt(watcher)).toEqual([])
  unread.signal('SIGTERM')
  await watcher.record({type: 'left', member: 'unread'})
  unread.child.stdout.destroy()
})

test.each(['crash', 'restart', 'partition'])(
  'simulate %s gives the same figures for the same seed',
  async (scenario) => {
    const simulate = async () =>
      (await newCluster().run(['simulate', scenario, '--members', '12', '--loss', '5%', '--json'])).json
    const figures = await simulate()
    expect(figures).toMatchObject({members: 12, falseFailures: 0})
    for (const field of ['detectMs', 'convergeMs', 'packetsPerMemberPerSecond'])
      expect(figures[field]).toBeGreaterThan(0)
    expect(await simulate()).toEqual(figures)
  },
)
