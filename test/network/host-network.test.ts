// Each test changes hosts of its own, so nothing has to be put back.
import {execFileSync} from 'node:child_process'

import {expect, test} from 'vitest'

import {newsAt} from '../support/agents.js'
import {newCluster, onHost, until} from '../support/cluster.js'
import {newsCluster, noise} from '../support/delivery.js'

const CLIENT = 12
const BACK_WITHIN_MS = 10_000

const ip = (host, ...commands) => commands.map((command) => onHost(host, 'ip', ...command.split(' '))).join('')
const replace = (host, from, to) => ip(host, `address delete ${from}/24 dev eth0`, `address add ${to}/24 dev eth0`)
const alarmsAt = (member) => newsAt(member).filter((news) => /^(failed|stalled|recovered|restarted|left)/.test(news))
const said = (member, pattern) => until(() => pattern.test(member.stderr), BACK_WITHIN_MS)

/** A broker that leads and a subscriber, and a check that a file goes from one to the other by multicast. */
async function pair(brokerHost, subscriberHost, subscriberFlags = []) {
  const cluster = await newsCluster({host: brokerHost})
  const file = cluster.write('release', noise(200_000))
  const flags = ['--json', '--save-to', 'inbox', ...subscriberFlags]
  const subscriber = await cluster.subscribe('worker', flags, {host: subscriberHost})
  const delivers = async () => {
    const publish = () => cluster.publish(['--file', file, '--expect', 'worker'], {host: CLIENT})
    await until(async () => (await publish()).code === 0, BACK_WITHIN_MS)
    const {json} = await cluster.run(['topic', 'list', '--json'], {host: CLIENT})
    expect(JSON.stringify(json)).not.toContain('"via":"unicast"')
  }
  const addresses = async () =>
    (await cluster.run(['members', '--json'], {host: CLIENT})).json.members.map(({address}) => address)
  return {...cluster, subscriber, delivers, addresses}
}

test('a subscriber, and then the broker that leads, get new addresses without any alarm', async () => {
  const {broker, subscriber, delivers, addresses} = await pair(1, 2)
  replace(2, '198.18.0.2', '198.18.0.102')
  await said(subscriber, /from 198.18.0.2 to 198.18.0.102/)
  await delivers()
  replace(1, '198.18.0.1', '198.18.0.101')
  await said(broker, /from 198.18.0.1 to 198.18.0.101/)
  await delivers()
  expect(await addresses()).toEqual(['198.18.0.101:7421', '198.18.0.102:7421'])
  expect([broker, subscriber].flatMap(alarmsAt)).toEqual([])
})

test('a subscriber follows its interface through deletion, lost groups, a smaller MTU and a new name', async () => {
  const {broker, subscriber, delivers} = await pair(3, 4)
  ip(4, 'link delete eth0')
  await broker.record({type: 'failed', member: 'worker'})
  await said(subscriber, /eth0 has lost its link/)
  execFileSync('ip', 'link add v4 master br0 up type veth peer name eth0 netns h4'.split(' '))
  ip(4, 'address add 198.18.0.104/24 dev eth0', 'link set eth0 up')
  await said(subscriber, /usable again; eth0 was made anew; the address changed/)
  await delivers()
  expect(alarmsAt(broker)).toEqual(['failed worker', 'recovered worker'])

  // A device that visits another namespace comes back the same, but for its groups. The process is held so that it sees no gap.
  const groups = () =>
    ip(4, 'maddress show dev eth0')
      .match(/239\.\S+/g)
      ?.sort()
  const joined = groups()
  subscriber.signal('SIGSTOP')
  execFileSync('ip', ['netns', 'add', 'h99'])
  ip(4, 'link set eth0 netns h99')
  ip(99, 'link set eth0 netns h4')
  ip(4, 'address add 198.18.0.104/24 dev eth0', 'link set eth0 up')
  await until(() => ip(4, 'link show eth0').includes('state UP'))
  expect(groups()).toBeUndefined()
  subscriber.signal('SIGCONT')
  await said(subscriber, /had lost its multicast groups/)
  expect(groups()).toEqual(expect.arrayContaining(joined.filter((group) => group !== '239.255.74.21')))

  ip(4, 'link set eth0 down', 'link set eth0 name lan0 mtu 1280', 'link set lan0 up')
  await said(subscriber, /eth0 is now called lan0; the MTU changed from 1500 to 1280/)
  await delivers()
  expect(subscriber.records({type: 'ready'})).toHaveLength(1)
})

test('a member that is between two runs takes up the new address', async () => {
  const cluster = newCluster()
  const observer = await cluster.member(['agent', '--name', 'observer'], {host: 9})
  const agent = await cluster.member(['agent', '--name', 'agent', '--allow-inject'], {host: 10})
  await observer.record({type: 'joined', member: 'agent'})
  cluster.start(['inject', 'restart', 'agent', '--down', '3s'], {host: CLIENT})
  await observer.record({type: 'failed', member: 'agent'})
  replace(10, '198.18.0.10', '198.18.0.110')
  await agent.record({type: 'ready', address: '198.18.0.110:7421'})
  await observer.record({type: 'restarted', member: 'agent'})
})

test('a member waits for its first address, and an alias has the MTU of its device', async () => {
  const cluster = newCluster()
  ip(5, 'address flush dev eth0', 'link set eth0 mtu 1300')
  const agent = cluster.start(['agent', '--json', '--interface', '198.18.0.0/24'], {host: 5})
  await said(agent, /waiting for it/)
  ip(5, 'address add 198.18.0.105/24 dev eth0 label eth0:1')
  await agent.record({type: 'ready', address: '198.18.0.105:7421'})
  const {json} = await cluster.run(['doctor', '--json', '--interface', 'eth0:1'], {host: 5})
  expect(json.local).toMatchObject({interface: 'eth0:1', mtu: 1300})
})

test('of several addresses, members and clients use the one that reaches the cluster, whichever starts first', async () => {
  const cluster = newCluster()
  for (const host of [7, 8]) {
    const addresses = [`169.254.0.${host}/16`, `198.19.${host}.1/24`, `198.18.0.${host}/24`]
    ip(host, 'address flush dev eth0', ...addresses.map((address) => `address add ${address} dev eth0`))
  }
  const early = await cluster.member(['agent', '--name', 'early'], {host: 7})
  await said(early, /Several addresses match eth0 .* Using 198.19.7.1 on eth0, which is the likeliest to last/)
  const plain = await cluster.member(['agent', '--name', 'plain'], {host: 6})
  await said(early, /does not answer 198.19.7.1.* Now using 198.18.0.7/)
  const late = await cluster.member(['agent', '--name', 'late'], {host: 8})
  await said(late, /Using 198.18.0.8 on eth0, which the cluster answers/)
  await plain.record({type: 'joined', member: 'late'})
  const {code} = await cluster.run(['members', '--expect', 'early,late,plain', '--wait', '5s'], {host: 8})
  expect(code).toBe(0)
})
