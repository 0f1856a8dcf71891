import {execFileSync} from 'node:child_process'

import {beforeAll, expect, test} from 'vitest'

import {hostAddress, newCluster, onHost, until} from '../support/cluster.js'
import {newsCluster, noise, sha256} from '../support/delivery.js'

const GATEWAY = 2
const CONTAINER = 98
const PUBLISHED = `${hostAddress(GATEWAY)}:17421`
const UNICAST = {MUSTER_MULTICAST: 'off', MUSTER_PEER: hostAddress(1)}

// A container behind the gateway, as with `docker run -p 17421:7421/udp -p 17421:7421/tcp`.
beforeAll(() => {
  const ip = (command) => execFileSync('ip', command.split(' '))
  ip(`netns add h${CONTAINER}`)
  ip(`-n h${GATEWAY} link add inner up type veth peer name eth0 netns h${CONTAINER}`)
  ip(`-n h${GATEWAY} address add 198.19.0.1/24 dev inner`)
  for (const command of ['link set lo up', 'address add 198.19.0.2/24 dev eth0', 'link set eth0 up'])
    ip(`-n h${CONTAINER} ${command}`)
  ip(`-n h${CONTAINER} route add default via 198.19.0.1`)
  onHost(GATEWAY, 'sh', '-c', 'echo 1 > /proc/sys/net/ipv4/ip_forward')
  onHost(
    GATEWAY,
    'nft',
    `add table ip nat
     add chain ip nat inward { type nat hook prerouting priority -100; }
     add chain ip nat outward { type nat hook postrouting priority 100; }
     add rule ip nat inward iifname eth0 meta l4proto { tcp, udp } th dport 17421 dnat to 198.19.0.2:7421
     add rule ip nat outward oifname eth0 masquerade`,
  )
})

test('with --advertise, a subscriber behind a published port gets a file, and the doctor finds nothing', async () => {
  const cluster = await newsCluster({host: 1, env: UNICAST})
  const inside = {host: CONTAINER, env: {...UNICAST, MUSTER_ADVERTISE: PUBLISHED}}
  const worker = await cluster.subscribe('worker', ['--json', '--save-to', 'inbox'], inside)
  const content = noise(2_000_000)
  const {json} = await cluster.publish(['--file', cluster.write('release', content)], {host: 3})
  expect(json).toMatchObject({status: 'complete', delivered: ['worker']})
  await worker.record({type: 'file', sha256: sha256(content)})
  await worker.record({type: 'ready', address: PUBLISHED})
  const doctor = await cluster.run(['doctor', '--json'], {host: 3, env: UNICAST})
  expect(doctor.json.findings).toEqual([])
  expect(worker.stderr).not.toContain('NAT')
})

test('without it, the member, the doctor and the receipt name NAT and the remedy', async () => {
  const cluster = await newsCluster({host: 1, env: UNICAST})
  const worker = cluster.start(['subscribe', 'news', '--name', 'worker'], {host: CONTAINER, env: UNICAST})
  const advice = /behind NAT: its packets come from 198.18.0.2,[^]*--advertise 198.18.0.2:7421/
  await until(() => expect(worker.stderr).toMatch(advice))
  const doctor = await cluster.run(['doctor', '--json'], {host: 3, env: UNICAST})
  expect(doctor.json.findings.filter(({severity}) => severity === 'error')).toMatchObject([
    {code: 'BEHIND_NAT', members: ['worker']},
  ])
  const receipt = await cluster.publish(['hello', '--timeout', '1s'], {host: 3})
  expect(receipt.json).toMatchObject({status: 'undelivered', missing: [{name: 'worker'}]})
  expect(receipt.stderr).toMatch(advice)
})

test('a seed whose name means loopback on its own host is found at the address in use', async () => {
  const cluster = await newsCluster({host: 1, env: UNICAST})
  const {json} = await cluster.run(['doctor', '--json', '--no-multicast', '--peer', 'localhost'], {host: 1})
  expect(json).toMatchObject({findings: [], members: [{address: `${hostAddress(1)}:7421`}]})
})

test.each([
  [['--advertise', '0.0.0.0'], /no other host can reach a member at 0.0.0.0/],
  [['--advertise', '198.18.2'], /no other host can reach a member at 198.18.2/],
  [['--advertise', '198.18.0.2:70000'], /is not an address to advertise/],
  [['--advertise', PUBLISHED, '--interface', 'eth0', '--interface', 'inner'], /exactly one --interface/],
])('%j is refused', async (flags, message) => {
  const {code, stderr} = await newCluster().run(['agent', ...flags], {host: GATEWAY})
  expect([code, stderr]).toEqual([3, expect.stringMatching(message)])
})
