import {execFileSync} from 'node:child_process'
import {setTimeout as sleep} from 'node:timers/promises'

import {expect, onTestFinished, test} from 'vitest'

import {newsAt, startAgents} from '../support/agents.js'
import {firewall, hostAddress, newCluster, onHost, unplug, until} from '../support/cluster.js'

const ip = (command) => execFileSync('ip', command.split(' '))

/** a, b and c on hosts 1, 2 and 3. */
async function threeHosts(flags = []) {
  const cluster = newCluster()
  return {cluster, ...(await startAgents(cluster, {a: flags, b: flags, c: flags}, (index) => ({host: index + 1})))}
}

test('without multicast, an unplugged host is unreachable and comes back unaided', async () => {
  const {a, b} = await threeHosts(['--no-multicast', '--peer', hostAddress(1)])
  const plugIn = unplug(3)
  await b.record({type: 'failed', member: 'c', cause: 'unreachable'})
  plugIn()
  for (const observer of [a, b]) {
    await observer.record({type: 'recovered'})
    expect(newsAt(observer)).toEqual(['failed c', 'recovered c'])
  }
})

test('a leader frozen until it has failed comes back as a follower, and nobody else is accused', async () => {
  const {cluster, a, b, c} = await threeHosts()
  a.signal('SIGSTOP')
  await c.record({type: 'failed', member: 'a', cause: 'stalled'})
  a.signal('SIGCONT')
  await a.record({type: 'leader-changed', member: 'b'})
  for (const name of 'abc') {
    const {json} = await cluster.run(['members', '--from', name, '--json'], {host: 4})
    expect([json.leader, json.members.length]).toEqual(['b', 3])
  }
  for (const observer of [b, c])
    expect(newsAt(observer)).toEqual(['stalled a', 'leader-changed b', 'failed a', 'recovered a'])
  expect(newsAt(a)).toEqual(['leader-changed b'])
})

test('sends that fail for 30 s give one warning, and then the member is back unaided', async () => {
  const {a, c} = await threeHosts()
  const mend = firewall(3, 'output', 'drop')
  // The length of the fault is what is being tested.
  await sleep(30_000)
  mend()
  await a.record({type: 'recovered', member: 'c'})
  expect(newsAt(a)).toEqual(['failed c', 'recovered c'])
  expect(c.stderr.match(/^warning: .*/gm)).toEqual([expect.stringMatching(/send/i)])
})

test('a blocked direction is named, and is no death', async () => {
  const {a, b, c} = await threeHosts()
  firewall(3, 'input', `ip saddr ${hostAddress(2)} drop`)
  await until(() => c.stderr.includes('UDP from b to c'))
  expect([a, b, c].flatMap(newsAt)).toEqual([])
})

test('a host that is moved to another cluster on the same port has failed, and the two do not merge', async () => {
  const {cluster, a, c} = await threeHosts()
  await c.kill()
  const moved = await cluster.member(['agent', '--name', 'c', '--cluster', 'elsewhere'], {host: 3})
  await a.record({type: 'failed', member: 'c', cause: 'crashed'})
  const {json} = await cluster.run(['members', '--cluster', 'elsewhere', '--json'], {host: 4})
  expect(json).toMatchObject({members: [{address: c.ready.address}], departed: []})
  expect([newsAt(a), moved.records({type: 'joined'}).length]).toEqual([['failed c'], 1])
})

test('with two adapters, losing one is adapter-down, and only losing both is a failure', async () => {
  ip('link add second up type bridge mcast_snooping 0')
  onTestFinished(() => void ip('link delete second'))
  for (const host of [1, 2, 3]) {
    ip(`link add w${host} master second up type veth peer name eth1 netns h${host}`)
    onTestFinished(() => void ip(`link delete w${host}`))
    onHost(host, 'ip', 'address', 'add', `198.19.0.${host}/24`, 'dev', 'eth1')
    onHost(host, 'ip', 'link', 'set', 'eth1', 'up')
  }
  const {cluster, a, b} = await threeHosts(['--interface', 'eth0', '--interface', 'eth1', '--allow-inject'])
  const ringOf = async (adapter) =>
    (await cluster.run(['members', '--adapter', adapter, '--json'], {host: 4})).json.members.map(({address}) => address)
  await cluster.run(['inject', 'restart', 'c'], {host: 4})

  const plugIn = unplug(3)
  await a.record({type: 'adapter-down', member: 'c', adapter: 'eth0'})
  expect(await ringOf('eth0')).toEqual(['198.18.0.1:7421', '198.18.0.2:7421'])
  expect(await ringOf('eth1')).toEqual(['198.19.0.1:7421', '198.19.0.2:7421', '198.19.0.3:7421'])
  plugIn()
  await a.record({type: 'adapter-up', member: 'c', adapter: 'eth0'})
  ip('link set w3 down')
  unplug(3)
  for (const observer of [a, b]) {
    await observer.record({type: 'failed'})
    expect(newsAt(observer)).toEqual(['restarted c', 'adapter-down c', 'adapter-up c', 'failed c'])
  }
})
