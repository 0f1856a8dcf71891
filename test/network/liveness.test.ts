import {expect, test} from 'vitest'

import {firewall, hostAddress, onHost} from '../support/cluster.js'
import {topicCluster} from '../support/topic-cluster.js'

test('with all UDP to the broker dropped, a subscriber with no kept connection answers by TCP', async () => {
  const {muster, primary} = await topicCluster(['primary', 'b'], {onHosts: true})
  primary.signal('SIGSTOP')
  const mend = firewall(1, 'input', 'meta l4proto udp drop')
  expect(await muster('probe deploys --json')).toMatchObject({code: 0, json: {responders: [{name: 'b', via: 'tcp'}]}})
  mend()
  expect(await muster('probe deploys --json')).toMatchObject({code: 0, json: {responders: [{name: 'b', via: 'udp'}]}})
})

test('polls and topic events need no multicast', async () => {
  const flags = ['--no-multicast', '--peer', hostAddress(1)]
  const {muster, a, b} = await topicCluster(['a', 'b', 'c'], {onHosts: true, flags})
  await a.record({type: 'topic-joined', member: 'c'})
  for (const subscriber of [a, b]) subscriber.signal('SIGSTOP')
  expect(await muster('probe deploys --json')).toMatchObject({code: 0, json: {responders: [{name: 'c'}], claims: 0}})
})

test("a host joins only its own topics' groups", async () => {
  const {cluster, muster} = await topicCluster(['a'], {onHosts: true})
  await (await cluster.member(['subscribe', 'logs'], {host: 3})).record({type: 'subscribed'})
  const groups = (await muster('topic list --json')).json.topics.map(({address}) => address.split(':')[0])
  const joinedOn = (host) => groups.map((group) => onHost(host, 'ip', 'maddress').split(/\s+/).includes(group))
  expect([joinedOn(2), joinedOn(3)]).toEqual([
    [true, false],
    [false, true],
  ])
})
