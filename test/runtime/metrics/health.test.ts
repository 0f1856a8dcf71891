import {expect, test, vi} from 'vitest'

import {NO_PARTS} from '../../../src/core/roles/member.js'
import {Metrics} from '../../../src/runtime/metrics/registry.js'
import {simulatedMember} from '../../../src/sim/member.js'
import {HostFleet, newService} from '../../core/hosts/support.js'

const clock = vi.hoisted(() => ({now: 0}))
vi.mock('../../../src/runtime/net/driver.js', () => ({monotonicMs: () => clock.now}))

/** h1 is the broker, and h3 alone has nginx and the topic `own`. */
function meteredFleet() {
  const nginx = newService('nginx')
  const fleet = new HostFleet().start(3, (n) => ({
    broker: n === 1,
    ...(n === 3 && {services: [nginx], topics: ['own']}),
  }))
  const agent = fleet.world.spawn({name: 'agent'}, (start) => simulatedMember(start, {}, () => NO_PARTS))
  fleet.world.runFor(5000)
  const scrape = async (process = fleet.hosts.h1) => {
    const metrics = new Metrics()
    const {membership, parts} = process.role
    process.act((now) => (clock.now = now))
    metrics.watch({
      role: 'agent',
      endpoint: fleet.client.role,
      membership,
      broker: process === agent ? undefined : parts,
    })
    return (await metrics.text()).split('\n').filter((line) => line.startsWith('muster_'))
  }
  const verdict = async (process) => /muster_status\{status="(\w+)"\} 1/.exec((await scrape(process)).join())[1]
  const verdicts = async () => [
    fleet.status().status,
    await verdict(),
    await verdict(fleet.hosts.h2),
    await verdict(agent),
  ]
  return {fleet, nginx, scrape, verdicts}
}

test('the verdict is that of status, and a member that lacks part of it never says ok', async () => {
  const {fleet, nginx, scrape, verdicts} = meteredFleet()
  expect(await verdicts()).toEqual(['ok', 'ok', 'unknown', 'unknown'])
  expect(await scrape()).toContain('muster_service_passing{member="h3",service="nginx"} 1')
  nginx.instance++
  nginx.status = 'critical'
  fleet.world.runFor(5000)
  expect(await verdicts()).toEqual(['warning', 'warning', 'warning', 'unknown'])
  expect(await scrape(fleet.hosts.h2)).toEqual(
    expect.arrayContaining([
      'muster_host_healthy{member="h2"} 1',
      'muster_host_healthy{member="h3"} 0',
      'muster_service_passing{member="h3",service="nginx"} 0',
      'muster_service_restarts_total{member="h3",service="nginx"} 1',
    ]),
  )
})

test.each([
  ['a crash', (fleet) => fleet.hosts.h3.crash()],
  ['a clean stop', (fleet) => fleet.stop('h3')],
  [
    'a power cut of all',
    ({hosts}) => {
      for (const name of ['h1', 'h2', 'h3']) hosts[name].crash()
      for (const name of ['h1', 'h2']) hosts[name].restart()
    },
  ],
])('after %s a host keeps its series, until it is drained', async (_, stop) => {
  const {fleet, scrape, verdicts} = meteredFleet()
  stop(fleet)
  fleet.world.runFor(30_000)
  const down = ['muster_member_up{member="h3",role="subscriber"} 0', 'muster_topic_live{topic="own"} 0']
  expect(await scrape()).toEqual(
    expect.arrayContaining([...down, 'muster_service_passing{member="h3",service="nginx"} 0']),
  )
  fleet.order({kind: 'drain', names: ['h3'], forMs: 600_000, reason: ''})
  fleet.world.runFor(1000)
  const drained = await scrape()
  expect(drained).toContain('muster_host_drained{member="h3"} 1')
  expect(drained.filter((line) => down.includes(line))).toEqual([])
  expect((await verdicts()).slice(0, 2)).toEqual(['ok', 'ok'])
})
