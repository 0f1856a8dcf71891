import {expect, test} from 'vitest'

import {pathsBetween} from '../../../src/core/membership/transport/paths.js'
import {clearEvents, expectStory, ringOf, warnings} from './support.js'

const twoNetworks = (names) => ringOf(names, {spec: (_, {world}) => ({hosts: [world.newHost(0), world.newHost(1)]})})

test.each([
  ['c', 0],
  ['c', 1],
  ['a', 0],
])('%s loses adapter %i, and only that is reported', (name, adapter) => {
  const net = twoNetworks('abcd')
  const {fleet, world, links} = net
  const mend = links.partition([net[name].hosts[adapter]])
  world.runFor(2500)
  expectStory(fleet.members, [`adapter-down ${name} eth${adapter}`])
  expect(net.b.role.member(name).address).toBe(`${net[name].hosts[1 - adapter]}:7421`)
  world.runFor(30_000)
  mend()
  world.runFor(1000)
  expectStory(fleet.members, [`adapter-down ${name} eth${adapter}`, `adapter-up ${name} eth${adapter}`])
  expect(fleet.members.flatMap(warnings)).toEqual([])
})

test('only losing every adapter is a failure', () => {
  const {world, links, a, b, c, d} = twoNetworks('abcd')
  links.partition([c.hosts[0]])
  world.runFor(5000)
  links.partition([c.hosts[1]])
  world.runFor(2500)
  expectStory([a, b, d], ['adapter-down c eth0', 'failed c unreachable'])
})

test.each([undefined, {downMs: 0, holdProclaimMs: 1000}])(
  'a restart seen on two rings is one restart (%o)',
  (injectedRestart) => {
    const {world, a, b, c, d} = twoNetworks('abcd')
    c.restart({}, injectedRestart)
    world.runFor(10_000)
    expectStory([a, b, d], ['restarted c quick'])
  },
)

test('a restart is caught on the second ring while the first is down, and the adapter is still reported', () => {
  const {fleet, world, links, a, b, c, d} = twoNetworks('abcd')
  links.partition([c.hosts[0]])
  world.runFor(5000)
  clearEvents(fleet)
  c.restart({}, {downMs: 0, holdProclaimMs: 1000})
  world.runFor(10_000)
  expectStory([a, b, d], ['restarted c quick', 'adapter-down c eth0'])
})

test('a member with one adapter is in the ring of that network', () => {
  const {fleet, world, a, b, c} = twoNetworks('abc')
  const single = fleet.add('bb')
  world.runFor(10_000)
  single.crash()
  world.runFor(1500)
  expectStory([a, b, c], ['joined bb', 'failed bb crashed'])
})

test('adapters are paired by network, in whatever order a host names them', () => {
  const adapters = (...hosts) => hosts.map((host) => ({name: '', address: `${host}:7421`}))
  const pairs = (own, other) => pathsBetween(own, other).map(({adapter, theirs}) => [adapter, theirs])
  const own = adapters('10.1.0.5', '192.168.7.5')
  expect(pairs(own, adapters('192.168.7.9', '10.1.3.9'))).toEqual([
    [0, 1],
    [1, 0],
  ])
  expect(pairs(own, adapters('192.168.7.9'))).toEqual([[1, 0]])
  expect(pairs(adapters('10.0.0.1', '10.0.0.130'), adapters('10.0.0.129', '10.0.0.2'))).toEqual([
    [0, 0],
    [1, 1],
  ])
})
