import {mkdirSync, readFileSync, symlinkSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {startAgent} from '../../src/index.js'
import {stateFolder, statePath, writeStateFile} from '../../src/runtime/fs/state-file.js'
import {startAgents} from '../support/agents.js'
import {newCluster, until} from '../support/cluster.js'
import {newsCluster} from '../support/delivery.js'

test('SIGUSR1 opens no debugger', async () => {
  const cluster = newCluster()
  const agent = await cluster.member(['agent'])
  agent.signal('SIGUSR1')
  await until(async () => (await cluster.run(['members'])).code === 0)
  expect(agent.stderr).toBe('')
})

test('a relative XDG_CONFIG_HOME is ignored, and a config file that is a broken link is not', async () => {
  const cluster = newCluster()
  cluster.write('config/muster/config.toml', 'nonsense')
  const env = {XDG_CONFIG_HOME: 'config', HOME: join(cluster.dir, 'home')}
  expect((await cluster.run(['members', '--json'], {env})).json.error.code).toBe('NO_MEMBERS')
  expect(readFileSync(join(env.HOME, '.config/muster/key'), 'utf8')).toHaveLength(45)

  symlinkSync('gone', join(env.HOME, '.config/muster/config.toml'))
  expect((await cluster.run(['members', '--json'], {env})).json.error.code).toBe('UNREADABLE_FILE')
})

test('config that is legal but probably misread gets a warning', async () => {
  const cluster = newCluster()
  cluster.write('config/muster/config.toml', '[tag]\nrack = 12\nversion = 1.10\ninterface = "eth0"\n')
  const agent = await cluster.member(['agent'])
  await until(() =>
    expect(agent.stderr.match(/^warning: .*/gm)).toEqual([
      expect.stringContaining('"interface" stands under [tag]'),
      expect.stringContaining('"version" is a number to TOML, and is read as 1.1.'),
    ]),
  )

  cluster.write('config/muster/config.toml', 'mode = 0o640\n')
  expect((await cluster.run(['subscribe', 'news'])).stderr).toContain('Put the mode in quotes')
})

test('--expect takes ranges, and refuses other syntax unless a member bears it', async () => {
  const cluster = await newsCluster()
  await Promise.all(['web01', 'web02', 'a;b', 'n[1-2]'].map((name) => cluster.subscribe(name)))
  const flags = ['--expect', `@${cluster.write('hosts', 'web[01-02,20]\r\na;b\r\n')},n[1-2]`, '--json']
  for (const command of [['members'], ['probe', 'news'], ['publish', 'news', 'x']]) {
    const {code, json} = await cluster.run([...command, ...flags])
    expect([code, json.missing]).toEqual([1, [{name: 'web20', reason: 'absent'}]])
  }
  const refusal = await cluster.run(['members', '--expect', `@${cluster.write('hosts', '[web]\nweb01\n')}`])
  expect(refusal).toMatchObject({code: 3, stderr: expect.stringContaining("[web] looks like another tool's syntax")})
})

test('a rate that may mean bits or bytes is refused, and a stored one is kept with a warning', async () => {
  const cluster = newCluster()
  const folder = stateFolder(join(cluster.dir, 'state/muster'), cluster.name)
  mkdirSync(folder, {recursive: true})
  await writeStateFile(statePath(folder, 'b'), [
    {topic: 'news', kind: 'attribute', key: 'rate', value: '100Mb/s', stamp: 1},
  ])
  const broker = await cluster.member(['broker'])
  const advice = 'rate=100Mbit/s for bits, or rate=100MiB/s for bytes'
  await until(() => broker.stderr.includes(advice))
  await cluster.run(['members', '--wait', '20s'])
  const stored = await cluster.run(['topic', 'get', 'news', '--json'])
  expect([stored.json.attributes.rate, stored.stderr]).toEqual(['100Mb/s', expect.stringContaining(advice)])
  expect(await cluster.run(['topic', 'set', 'news', 'rate=100mb/s'])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(advice),
  })
  expect(await cluster.run(['topic', 'set', 'news', 'rate=100MB/s'])).toMatchObject({code: 0, stderr: ''})
})

test("a throw or rejection in one of the library's callbacks is a warning", async () => {
  const cluster = newCluster()
  const warnings = []
  const member = await startAgent({
    ...cluster.options,
    name: 'library',
    onReady: () => Promise.reject(new Error('late')),
    onEvent({member}) {
      throw new Error(`no ${member}`)
    },
    onWarning: ({message}) => warnings.push(message),
  })
  await startAgents(cluster, {other: []})
  await until(() => warnings.includes('The onEvent callback threw: no other'))
  expect(warnings).toContain('The onReady callback threw: late')
  await member.leave()
})
