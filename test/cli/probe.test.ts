import {expect, test} from 'vitest'

import {newCluster} from '../support/cluster.js'
import {topicCluster} from '../support/topic-cluster.js'

test('probe answers yes, partly or no', async () => {
  const {muster} = await topicCluster(['a', 'b'])
  const live = await muster('probe deploys --json')
  expect(live).toMatchObject({code: 0, json: {topic: 'deploys', status: 'ok', quorum: 1, registered: 2, missing: null}})
  expect(await muster('probe deploys --quorum 3 --json')).toMatchObject({code: 1, json: {status: 'warning'}})
  expect(await muster('probe deploys --critical-below 2 --json')).toMatchObject({code: 0, json: {quorum: 2}})
  expect((await muster('probe deploys --quorum 4 --critical-below 3')).code).toBe(2)
  expect(await muster('probe empty --all --json')).toMatchObject({code: 2, json: {status: 'critical', responders: []}})
  expect(await muster('probe deploys --expect a,z --json')).toMatchObject({
    code: 1,
    json: {responders: [{name: 'a'}, {name: 'b'}], missing: [{name: 'z', reason: 'absent'}]},
  })
  expect(await muster('probe deploys --expect a,z --format nagios --stable')).toMatchObject({
    code: 1,
    stdout:
      'MUSTER WARNING - 2 of 3 answered on deploys; missing: z (absent) | responders=2;3:;1:;0 registered=2;;;0 missing=1;;;0 attempts=0;;;0 time=0s;;;0\n',
  })
  expect(await muster('probe --member a --json')).toMatchObject({code: 0, json: {member: 'a', status: 'ok'}})
  expect((await muster('probe --member a --min-uptime 1h --format nagios')).stdout).toMatch(
    /^MUSTER (WARNING|CRITICAL) - .* \| /,
  )
})

test.each(['SIGKILL', 'SIGSTOP'])('the very next probe exits 2 after %s on every subscriber', async (signal) => {
  const {muster, a, subscribe} = await topicCluster(['a'])
  const b = await subscribe('b', undefined, '--keep-connection')
  expect((await muster('probe deploys')).code).toBe(0)
  for (const subscriber of [a, b]) subscriber.signal(signal)
  expect(await muster('probe deploys --json')).toMatchObject({code: 2, json: {responders: []}})
  expect((await muster('probe deploys --all --timeout 200ms --json')).json.missing.map(({name}) => name)).toEqual([
    'a',
    'b',
  ])
})

test('a frozen primary is replaced within one probe', async () => {
  const {muster, broker, a, b} = await topicCluster(['a', 'b'])
  await muster('topic set deploys poll=primary poll-interval=off')
  a.signal('SIGSTOP')
  expect(await muster('probe deploys --json')).toMatchObject({code: 0, json: {responders: [{name: 'b'}]}})
  for (const member of [broker, b]) await member.record({type: 'primary-changed', member: 'b'})
})

test('--wait outlasts the start of a broker and a subscriber', async () => {
  const cluster = newCluster()
  const waiting = cluster.run(['probe', 'deploys', '--wait', '60s'])
  await cluster.member(['subscribe', 'deploys'])
  await cluster.member(['broker'])
  expect((await waiting).code).toBe(0)
})

test('with no broker, or a frozen one, probe could not tell', async () => {
  const {muster, broker} = await topicCluster()
  broker.signal('SIGSTOP')
  expect(await muster('probe deploys --format nagios')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/^MUSTER UNKNOWN/),
  })
  await broker.kill()
  expect(await muster('probe deploys --json')).toMatchObject({code: 3, json: {error: {code: 'NO_BROKER'}}})
})

test.each([
  'probe',
  'probe t --member a',
  'probe t --min-uptime 1s',
  'probe --member a --all',
  'probe t --all --quorum 2',
  'probe t --timeout 0',
  'simulate probe --members 2 --alive 3',
])('muster %s is bad usage', async (line) => {
  expect(await newCluster().run([...line.split(' '), '--json'])).toMatchObject({
    code: 3,
    json: {error: {code: 'BAD_USAGE'}},
  })
})

test('simulate probe gives the same figures for the same seed', async () => {
  const simulate = () => newCluster().run('simulate probe --members 200 --loss 5% --seed 7 --json'.split(' '))
  const {json} = await simulate()
  expect(json).toMatchObject({members: 200, polls: 20, falseIdle: 0})
  expect((await simulate()).json).toEqual(json)
})
