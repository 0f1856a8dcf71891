import {createSocket} from 'node:dgram'
import {once} from 'node:events'
import {mkdirSync, readFileSync, rmSync} from 'node:fs'
import {createServer} from 'node:net'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {generateKey} from '../../src/runtime/fs/key-file.js'
import {newCluster, until} from '../support/cluster.js'

const NO_VARIABLE = {env: {MUSTER_CLUSTER: ''}}

async function clusterAsked(cluster, args, options) {
  const {json} = await cluster.run(['members', '--json', ...args], options)
  return /cluster "(.*)"/.exec(json.error.message)?.[1] ?? json.error
}

test('flags beat variables, which beat the file', async () => {
  const cluster = newCluster()
  cluster.write('config/muster/config.toml', `cluster = "${cluster.name}-file"\n`)
  const asked = await Promise.all([
    clusterAsked(cluster, [], NO_VARIABLE),
    clusterAsked(cluster, []),
    clusterAsked(cluster, ['--cluster', `${cluster.name}-flag`]),
  ])
  expect(asked).toEqual([`${cluster.name}-file`, cluster.name, `${cluster.name}-flag`])
})

test('one file, as Windows saves it, serves members and clients', async () => {
  const cluster = newCluster()
  mkdirSync(join(cluster.dir, 'etc'))
  cluster.write('etc/secret', generateKey())
  const lines = [
    '\ufeff# fleet',
    '',
    '  name = "web-1"  ',
    'key-file = "secret" # beside this file',
    'quorum = 2',
    '[tag]',
    'zone = "eu"',
  ]
  const env = {MUSTER_CONFIG: cluster.write('etc/muster.toml', lines.join('\r\n'))}
  await cluster.member(['agent'], {env})
  await cluster.member(['agent', '--name', 'web-2', '--tag', 'zone=us'], {env})
  // The file's tag labels members. Were it also the filter of `members`, it would hide web-2.
  const {json} = await cluster.run(['members', '--json', '--min', '2', '--wait', '20s'], {env})
  expect(json.members.map(({name, tags}) => [name, tags])).toEqual([
    ['web-1', {zone: 'eu'}],
    ['web-2', {zone: 'us'}],
  ])
  expect((await cluster.run(['members', '--json'])).json.error.code).toBe('WRONG_KEY')
})

test.each([
  ['clustre = "a"', /"clustre" is not a setting/, /Did you mean "cluster"/],
  ['key_file = "a"', /"key_file" is not a setting/, /Did you mean "key-file"/],
  ['key = "a"', /"key" is not a setting/, /Did you mean "key-file"/],
  ['[agent]\nname = "a"', /\[agent] is not a section/, /top of the file/],
  ['wait = 5', /key "wait": "5" is not a duration/, /unit/],
  ['mtu = 100', /key "mtu": .*1200/, /--mtu/],
  ['no-multicast = "yes"', /key "no-multicast": Expected true or false/, /--no-multicast/],
  [
    'multicast = "239.1.1.1:7420"\nno-multicast = true',
    /key "no-multicast": It contradicts "multicast"/,
    /one of the two/,
  ],
  ['\ncluster = prod', /line 2, column \d+/, /quotes/],
])('the config %j is refused by file and key', async (text, message, remedy) => {
  const cluster = newCluster()
  const path = cluster.write('bad.toml', text)
  const {code, json} = await cluster.run(['members', '--json', '--config', path])
  expect(code).toBe(3)
  expect(json.error).toEqual({
    code: 'BAD_CONFIG',
    message: expect.stringMatching(message),
    suggestions: [expect.stringMatching(remedy)],
  })
  expect(json.error.message).toContain(path)
})

test('a path in the file may start with ~/', async () => {
  const cluster = newCluster()
  const config = cluster.write('config/muster/config.toml', 'key-file = "~/secret"')
  cluster.write('secret', 'half a k')
  const {json} = await cluster.run(['members', '--json', '--config', config], {env: {HOME: cluster.dir}})
  expect(json.error.message).toContain(join(cluster.dir, 'secret'))
})

test('the config and key files of the first release still open', async () => {
  const cluster = newCluster()
  const env = {MUSTER_CONFIG: join(import.meta.dirname, '../fixtures/config-v1.toml')}
  await cluster.member(['agent'], {env})
  const {code, json} = await cluster.run(['members', '--json'], {env})
  expect([code, json.missing]).toEqual([0, []])
  expect(json.members).toMatchObject([{name: 'web-1', tags: {zone: 'eu-1'}, keys: ['c7efc9bc', '4e88c32d']}])
})

test('a key given as a path, or a key file as a list of names, is not printed', async () => {
  const cluster = newCluster()
  const key = readFileSync(cluster.keyFile, 'utf8').trim()
  for (const mistake of [`--key-file=${key}`, `--expect=@${cluster.keyFile}`]) {
    const {code, stdout, stderr} = await cluster.run(['members', mistake])
    expect([code, stderr]).toEqual([3, expect.stringMatching(/was given a key|is a cluster key/)])
    expect(stdout + stderr).not.toContain(key.slice(0, 12))
  }
})

test('a key file given as the config is not printed', async () => {
  const cluster = newCluster()
  const key = `k${'A'.repeat(42)}=`
  for (const content of [key, `${key}\n${key}\n`]) {
    const {code, stdout, stderr} = await cluster.run(['members', '--config', cluster.write('oops', content)])
    expect(code).toBe(3)
    expect(stdout + stderr).not.toContain(key.slice(0, 12))
  }
})

test.each([
  [['nonsense'], {}, /nonsense/],
  [['members', '--nonsense'], {}, /--nonsense/],
  [['probe'], {}, /topic/i],
  [['members', '--wait', '5'], {}, /not a duration/],
  [['members', '--config', 'none.toml'], {}, /Cannot read the config file none.toml/],
  [['members', '--expect', ''], {}, /names nobody/],
  [['agent', '--interface', 'nope0'], {}, /No interface matches "nope0".*\n.*127\.0\.0\.1/],
  [['agent', '--peer', '198.18.0.1'], {}, /cannot be reached from loopback/],
  [['agent'], {MUSTER_PEER: 'localhost, 198.18.0.1'}, /198.18.0.1:7421 cannot be reached/],
  [['agent'], {MUSTER_MULTICAST: '127.0.0.1:1'}, /MUSTER_MULTICAST: .* not a multicast address/],
  [['probe', 'deploys'], {}, /No broker answered/],
])('muster %j %j gives one message and exit 3', async (args, env, message) => {
  const {code, stdout, stderr} = await newCluster().run(args, {env})
  expect({code, stdout}).toEqual({code: 3, stdout: ''})
  expect(stderr).toMatch(message)
  expect(stderr.match(/error:/gi)).toHaveLength(1)
  expect(stderr).not.toMatch(/^\s+at /m)
})

test.each([
  ['TCP', () => createServer().listen(0, '127.0.0.1')],
  ['UDP', () => createSocket('udp4').bind(0, '127.0.0.1')],
])('a port taken for %s is refused', async (_, take) => {
  const holder = take()
  onTestFinished(() => void holder.close())
  await once(holder, 'listening')
  const {code, json} = await newCluster().run(['agent', '--json', '--port', String(holder.address().port)])
  expect([code, json.error.code]).toEqual([3, 'PORT_IN_USE'])
})

test.each(['lo', '127.0.0.1', '127.0.0.0/8'])('--interface %s is loopback', async (choice) => {
  const {ready} = await newCluster().member(['agent', '--interface', choice])
  expect(ready.address).toMatch(/^127\.0\.0\.1:/)
})

test('members that start at once with no key end up in one cluster', async () => {
  const cluster = newCluster()
  const env = {MUSTER_KEY_FILE: cluster.keyFile}
  rmSync(cluster.keyFile)
  await Promise.all(['a', 'b', 'c', 'd'].map((name) => cluster.member(['agent', '--name', name], {env})))
  expect((await cluster.run(['members', '--expect', 'a,b,c,d', '--wait', '20s'])).code).toBe(0)
})

test('a wrong key is named at both ends, by fingerprints alone', async () => {
  const cluster = newCluster()
  const keys = [readFileSync(cluster.keyFile, 'utf8').trim(), generateKey()]
  const agent = await cluster.member(['agent'])
  const {code, stderr} = await cluster.run(['members', '--key-file', cluster.write('other', keys[1])])
  expect(code).toBe(3)
  expect(stderr).toMatch(/^error: Wrong key: .* key [\da-f]{8}, .* [\da-f]{8}/)
  await until(() => agent.stderr.includes('warning: Wrong key'))
  for (const key of keys) expect(stderr + agent.stderr + agent.stdout).not.toContain(key)
})

test('SIGHUP rereads the key file, and a damaged one changes nothing', async () => {
  const cluster = newCluster()
  const old = readFileSync(cluster.keyFile, 'utf8')
  const env = {MUSTER_KEY_FILE: cluster.write('own', old)}
  const agent = await cluster.member(['agent'], {env})
  const fingerprints = async () => (await cluster.run(['members', '--json'])).json.members[0].keys
  const before = await fingerprints()

  cluster.write('own', 'half a k')
  agent.signal('SIGHUP')
  await until(() => agent.stderr.includes('The keys in use stay'))
  expect(await fingerprints()).toEqual(before)

  cluster.write('own', `${old}${generateKey()}\n`)
  agent.signal('SIGHUP')
  await until(async () => expect(await fingerprints()).toEqual([before[0], expect.stringMatching(/^[\da-f]{8}$/)]))
})
