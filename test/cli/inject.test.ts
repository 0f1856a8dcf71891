import {expect, test} from 'vitest'

import {newsAt, startAgents} from '../support/agents.js'
import {newCluster} from '../support/cluster.js'

async function threeWilling() {
  const cluster = newCluster()
  const willing = ['--allow-inject']
  const agents = await startAgents(cluster, {a: willing, b: willing, c: willing})
  return {cluster, ...agents, inject: (...args) => cluster.run(['inject', ...args, '--json'])}
}

test('an injected restart is caught by either path, and the report says by whom', async () => {
  const {a, b, c, inject} = await threeWilling()
  const held = await inject('restart', 'c', '--hold-proclaim', '1s')
  const report = {member: 'c', detected: true, observers: 2}
  expect(held).toMatchObject({
    code: 0,
    json: {...report, previousInstance: c.ready.instance, detectedBy: 'not-your-neighbor', witness: 'b'},
  })
  const {json} = await inject('restart', 'c')
  expect(json).toMatchObject({...report, previousInstance: held.json.instance})
  for (const observer of [a, b]) {
    await observer.record({type: 'restarted', instance: json.instance, injected: true})
    expect(newsAt(observer)).toEqual(['restarted c', 'restarted c'])
  }
})

test('a restart that nobody is there to see exits 2, and a member that did not allow it refuses', async () => {
  const cluster = newCluster()
  await startAgents(cluster, {a: ['--allow-inject']})
  expect(await cluster.run(['inject', 'restart', 'a', '--json'])).toMatchObject({code: 2, json: {detected: false}})
  await cluster.member(['agent', '--name', 'b'])
  await cluster.run(['members', '--min', '2', '--wait', '20s'])
  for (const fault of ['restart', 'crash', 'pause', 'loss', 'partition']) {
    const refusal = {code: 3, json: {error: {code: 'INJECT_NOT_ALLOWED'}}}
    expect(await cluster.run(['inject', fault, 'b', '--json'])).toMatchObject(refusal)
  }
})

test('an injected pause is a stall, and an injected crash ends the process', async () => {
  const {a, b, c, inject} = await threeWilling()
  expect((await inject('pause', 'b', '--for', '4s')).code).toBe(0)
  await a.record({type: 'stalled', member: 'b', injected: true})
  await a.record({type: 'recovered', member: 'b', injected: true})
  expect((await inject('crash', 'c')).code).toBe(0)
  expect(await c.exited).toBe('SIGKILL')
  await a.record({type: 'failed', member: 'c', cause: 'crashed', injected: true})
  expect(b.stderr).toContain('stood still')
})

test('an injected partition shows two views, and clear crosses it', async () => {
  const {cluster, a, c, inject} = await threeWilling()
  await inject('partition', 'c', '--for', '10m')
  await a.record({type: 'failed', member: 'c', cause: 'unreachable', injected: true})
  for (const member of 'ab') await c.record({type: 'failed', member, injected: true})
  expect((await cluster.run(['members', '--from', 'c', '--json'])).json).toMatchObject({
    leader: 'c',
    members: [{name: 'c'}],
  })
  expect((await inject('clear')).json.members).toEqual(['a', 'b', 'c'])
  await a.record({type: 'recovered', member: 'c', injected: true})
})

test('injected loss drops datagrams, which a check gets around by TCP', async () => {
  const {a, b, inject} = await threeWilling()
  await inject('loss', 'b', '--rate', '100%', '--for', '1m')
  await expect.poll(() => b.stderr, {timeout: 30_000}).toContain('UDP from a to b')
  expect(newsAt(a)).toEqual([])
})
