import {expect, test} from 'vitest'

import {newCluster} from '../support/cluster.js'

test('a frozen member and a dead one are told apart, and no path is blamed', async () => {
  const cluster = newCluster()
  const [a, b, c] = await Promise.all(
    ['a', 'b', 'c'].map((name) => cluster.member(['agent', '--name', name, '--port', '0'])),
  )
  await cluster.run(['members', '--min', '3', '--wait', '20s'])
  await c.kill()
  b.signal('SIGSTOP')
  await a.record({type: 'failed', member: 'c'})
  const {code, json} = await cluster.run(['doctor', '--json'])
  expect(code).toBe(2)
  expect(json.findings).toMatchObject([
    {code: 'MEMBER_STALLED', members: ['b']},
    {code: 'MEMBER_DOWN', members: ['c']},
  ])
})

test('a subscriber without a broker is a finding, until one starts', async () => {
  const cluster = newCluster()
  const subscriber = await cluster.member(['subscribe', 'news', '--name', 'a'])
  await subscriber.record({type: 'joined'})
  const {code, json} = await cluster.run(['doctor', '--json'])
  expect([code, json.findings]).toMatchObject([2, [{code: 'NO_BROKER', members: ['a']}]])
  await cluster.member(['broker'])
  await subscriber.record({type: 'subscribed'})
  expect((await cluster.run(['doctor'])).code).toBe(0)
})

test('with nobody to examine it still shows the settings, and exits 3', async () => {
  const cluster = newCluster()
  const {code, stdout} = await cluster.run(['doctor'])
  expect(code).toBe(3)
  expect(stdout).toContain(cluster.keyFile)
  expect(stdout).toContain('--interface')
})
