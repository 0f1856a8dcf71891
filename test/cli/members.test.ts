import {expect, test} from 'vitest'

import {startAgents} from '../support/agents.js'
import {newCluster, until} from '../support/cluster.js'

const names = (list) => list.map(({name}) => name)

test('members lists, filters and judges', async () => {
  const cluster = newCluster()
  const {c} = await startAgents(cluster, {a: [], b: ['--tag', 'zone=eu'], c: ['--tag', 'zone=us']})
  const members = (...args) => cluster.run(['members', '--json', ...args])

  const {json, code} = await members()
  expect(code).toBe(0)
  expect(json).toMatchObject({cluster: cluster.name, list: 'ring', leader: 'a', departed: [], missing: []})
  expect(names(json.members)).toEqual(['a', 'b', 'c'])
  const {address, instance} = c.ready
  expect(json.members[2]).toMatchObject({
    role: 'agent',
    address,
    instance,
    state: 'alive',
    restarts: 0,
    tags: {zone: 'us'},
  })
  expect((await members('--from', 'c')).json).toMatchObject({from: 'c', view: json.view})
  expect(names((await members('--tag', 'zone=eu')).json.members)).toEqual(['b'])
  expect(names((await members('--list', 'working')).json.members)).toEqual(['a', 'b', 'c'])
  expect((await members('--list', 'listening', '--from', 'c')).json.error.code).toBe('NOT_KEPT')
  expect((await members('--adapter', 'eth9')).json.error.code).toBe('NO_SUCH_ADAPTER')

  const conditions = [
    ['--min', '3'],
    ['--min', '4'],
    ['--min', '1', '--tag', 'zone=mars'],
    ['--expect', 'a,x'],
    ['--expect', 'x'],
  ]
  const codes = []
  for (const flags of conditions) codes.push((await members(...flags)).code)
  expect(codes).toEqual([0, 1, 2, 1, 2])
})

test('the departed are listed with their cause, until they are forgotten', async () => {
  const cluster = newCluster()
  const {a, b, c} = await startAgents(cluster, {a: [], b: [], c: []})
  expect(await b.kill('SIGTERM')).toBe(0)
  await c.kill()
  await a.record({type: 'failed', member: 'c', cause: 'crashed'})

  const {json} = await cluster.run(['members', '--json', '--expect', 'a,b,c'])
  expect(json.departed).toMatchObject([
    {name: 'b', cause: 'left'},
    {name: 'c', cause: 'crashed'},
  ])
  expect(json.missing).toMatchObject([
    {name: 'b', reason: 'left'},
    {name: 'c', reason: 'absent'},
  ])
  expect((await cluster.run(['members'])).stdout).toMatch(/^c +agent +failed .* crashed .* ago$/m)
  expect(await cluster.run(['members', '--format', 'nagios'])).toMatchObject({
    code: 1,
    stdout: 'MUSTER WARNING - 1 alive; failed: c | alive=1;;;0 stalled=0;;;0 failed=1;;;0 missing=0;;;0\n',
  })
  const loopCheck = ['members', '--format', 'nagios', '--max-restarts', '3']
  expect((await cluster.run(loopCheck)).code).toBe(1)
  expect((await cluster.run([...loopCheck, '--tag', 'role=none'])).code).toBe(2)

  expect((await cluster.run(['members', 'forget', 'c'])).code).toBe(0)
  expect(names((await cluster.run(['members', '--json'])).json.departed)).toEqual(['b'])
  expect((await cluster.run(['members', 'forget', 'a', '--json'])).json.error.code).toBe('NOT_DEPARTED')
  expect((await cluster.run(['members', 'forget', 'c', '--json'])).json.error.code).toBe('NO_SUCH_MEMBER')
})

test('a passive listener builds the lists from what it hears', async () => {
  const cluster = newCluster()
  const listen = () => cluster.run(['members', '--passive', '1s', '--json'])
  expect(await listen()).toMatchObject({code: 2, json: {members: []}})
  const often = ['--announce-interval', '200ms']
  await startAgents(cluster, {a: often, b: often})
  expect((await listen()).json).toMatchObject({list: 'working', from: null, members: [{name: 'a'}, {name: 'b'}]})
})

test('kill -9 and a new start is one restart at every other member, and counts towards a crash loop', async () => {
  const cluster = newCluster()
  // A busy test machine can take seconds to start a process.
  const patient = ['--profile', 'relaxed']
  const {a, b, c} = await startAgents(cluster, {a: patient, b: patient, c: patient})
  await b.kill()
  const again = await cluster.member(['agent', '--name', 'b', ...patient])
  const restarted = {type: 'restarted', member: 'b', instance: again.ready.instance, previousInstance: b.ready.instance}
  for (const observer of [a, c]) await observer.record({...restarted, quick: true})

  const probe = async (...flags) => (await cluster.run(['probe', '--member', 'b', ...flags])).code
  expect(await probe('--not-instance', b.ready.instance)).toBe(0)
  expect(await probe('--not-instance', again.ready.instance.slice(0, 8))).toBe(2)
  expect(await probe('--min-uptime', '1h')).toBe(1)
  expect((await cluster.run(['members', '--max-restarts', '0'])).code).toBe(2)
  expect((await cluster.run(['members', '--max-restarts', '0', '--within', '10ms'])).code).toBe(0)
  expect((await cluster.run(['members', '--max-restarts', '1'])).code).toBe(0)
  for (const observer of [a, c]) {
    expect([...observer.records({type: 'restarted'}), ...observer.records({type: 'failed'})]).toHaveLength(1)
  }
})

test('events gives the history, and follows on through the death of its source', async () => {
  const cluster = newCluster()
  const {a, b, c} = await startAgents(cluster, {a: [], b: [], c: []})
  const events = async (...flags) => {
    const command = cluster.start(['events', '--json', ...flags])
    await command.result()
    return command.records().map(({type, member}) => `${type} ${member}`)
  }
  const follower = cluster.start(['events', '--follow', '--json'])
  await follower.record({type: 'joined', member: 'c'})
  expect(await events()).toEqual(['joined a', 'joined b', 'joined c'])
  expect(await events('--since', '1ms')).toEqual([])

  await a.kill()
  expect((await follower.record({type: 'failed', member: 'a'})).id).toBe((await c.record({type: 'failed'})).id)
  expect(await events('--type', 'failed', '--type', 'left')).toEqual(['failed a'])
  expect(await events('--member', 'c')).toEqual(['joined c'])
  expect(follower.records({type: 'joined'})).toHaveLength(3)

  await Promise.all([b.kill(), c.kill()])
  await until(() => follower.stderr.includes('No member answers'))
  expect(await follower.kill('SIGINT')).toBe(0)
})

test.each([
  [['members'], 'NO_MEMBERS'],
  [['events', '--follow'], 'NO_MEMBERS'],
  [['members', '--passive', '1s', '--list', 'ring'], 'BAD_USAGE'],
  [['members', '--max-restarts', '64'], 'LIMIT_EXCEEDED'],
  [['agent', '--announce-interval', '2s', '--swap-interval', '1s'], 'BAD_TIMING'],
  [['agent', 'sleep'], 'BAD_USAGE'],
  [['inject', 'pause', 'a', '--for', '61m'], 'LIMIT_EXCEEDED'],
])('%j exits 3 with %s', async (args, code) => {
  expect(await newCluster().run([...args, '--json'])).toMatchObject({code: 3, json: {error: {code}}})
})
