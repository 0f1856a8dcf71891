import {expect, test} from 'vitest'

import {resolveTiming} from '../../../src/core/membership/timing.js'
import {Fleet} from '../../../src/sim/fleet.js'
import {clearEvents, expectStory, leaders, leave, ringOf, settle, story, warnings} from './support.js'

const DAY_MS = 24 * 3_600_000
const seeded = (_, {members}) => ({multicast: false, peers: members.slice(0, 1).map(({address}) => address)})
const withoutLeaderChanges = (member) => story(member).filter((line) => !line.startsWith('leader-changed'))

test.each([0, 0.3])('members that start together form one ring, and each sees everybody join (loss %d)', (loss) => {
  const fleet = new Fleet({seed: 3, loss, jitterMs: 2})
  for (const name of 'abcdefghijkl') fleet.add(name)
  settle(fleet, loss ? 10_000 : 500)
  for (const member of fleet.members) {
    expect(withoutLeaderChanges(member).sort()).toEqual([...'abcdefghijkl'].map((name) => `joined ${name}`))
  }
})

test.each([
  ['c', ['left c']],
  ['a', ['left a', 'leader-changed b']],
])('%s says goodbye', (name, expected) => {
  const net = ringOf('abcd')
  leave(net[name])
  net.world.runFor(30)
  expect(net[name].alive).toBe(false)
  net.world.runFor(10_000)
  expectStory(net.fleet.running, expected)
})

test.each([undefined, seeded])('nearly everybody says goodbye at once, and nobody is called failed', (spec) => {
  const {fleet, world, f} = ringOf('abcdef', {spec})
  for (const member of fleet.members.slice(0, 5)) leave(member)
  world.runFor(500)
  expect(fleet.running.map(({name}) => name)).toEqual(['f'])
  world.runFor(10_000)
  expect(withoutLeaderChanges(f).sort()).toEqual([...'abcde'].map((name) => `left ${name}`))
})

test('a goodbye is a goodbye even when the leader has just died', () => {
  const {world, a, b, c, d} = ringOf('abcd')
  a.crash()
  leave(c)
  world.runFor(10_000)
  for (const member of [b, d]) expect(withoutLeaderChanges(member).sort()).toEqual(['failed a crashed', 'left c'])
})

test('the lead goes down the order of succession, to oneself at worst', () => {
  const {fleet, world, a, b, c, d, e} = ringOf('edcba')
  e.crash()
  d.crash()
  world.runFor(2000)
  expect(leaders(fleet)).toEqual(['c'])
  c.crash()
  b.crash()
  world.runFor(2500)
  expect(leaders(fleet)).toEqual(['a'])
  expect(a.role.departed().map(({name}) => name)).toEqual(['b', 'c', 'd', 'e'])
})

test('a view that only some had from the dying leader is not lost', () => {
  const {fleet, world, links, a, b, c, d, e} = ringOf('abcde')
  links.cut({from: a.host, to: b.host})
  e.restart()
  world.runFor(20)
  a.crash()
  world.runFor(10_000)
  expect(fleet.agree()).toBe(true)
  for (const member of [b, c, d]) {
    expect(story(member).sort()).toEqual(['failed a crashed', 'leader-changed b', 'restarted e quick'])
  }
})

test.each([undefined, seeded])('each side of a partition carries on, and they merge within 3 s', (spec) => {
  const {fleet, world, links, a, b, c, d, e} = ringOf('abcde', {spec})
  const mend = links.partition([b.host, d.host])
  world.runFor(10_000)
  expect(fleet.agree([a, c, e]) && fleet.agree([b, d])).toBe(true)
  clearEvents(fleet)
  mend()
  settle(fleet, 3000)
  world.runFor(10_000)
  expectStory([a, c, e], ['recovered b', 'recovered d'])
  expectStory([b, d], ['recovered a', 'recovered c', 'recovered e', 'leader-changed a'])
})

test('a merge does not bring back a member that died as the partition ended', () => {
  const {fleet, world, links, a, b, c, d, e} = ringOf('abcde')
  const mend = links.partition([d.host, e.host])
  world.runFor(10_000)
  clearEvents(fleet)
  e.crash()
  mend()
  world.runFor(10_000)
  expectStory([a, b, c], ['recovered d'])
})

test('the departed are dropped after a day, but their addresses are still tried', () => {
  const timing = resolveTiming('lan', {heartbeatMs: 30_000, announceMs: 600_000})
  const net = ringOf('abc', {sealed: false, spec: (...args) => ({...seeded(...args), timing})})
  const {fleet, world, links, a, b, c} = net
  a.crash()
  const mend = links.partition([c.host])
  world.runFor(DAY_MS - 1000)
  expect(b.role.departed()).toHaveLength(2)
  world.runFor(DAY_MS / 10)
  expect([b.role.departed(), c.role.departed()]).toEqual([[], []])
  mend()
  settle(fleet, 130_000)
})

test('a seed is tried for ever, and its name is resolved anew', () => {
  const fleet = new Fleet({seed: 1})
  fleet.add('a', {multicast: false, peers: ['seed.example:7421']})
  fleet.world.dns.set('seed.example', fleet.world.newHost())
  fleet.world.runFor(600_000)
  fleet.world.dns.set('seed.example', fleet.add('b', {multicast: false}).host)
  settle(fleet, 2000)
})

test('without multicast a restart is caught at once through a seed, or by a heartbeat at the seed itself', () => {
  const {world, a, b, c, d} = ringOf('abcd', {spec: seeded})
  const transcript = world.record()
  c.restart()
  world.runFor(20)
  expectStory([a, b, d], ['restarted c quick'])
  a.restart()
  world.runFor(10_000)
  expectStory([b, d], ['restarted c quick', 'restarted a quick', 'leader-changed b'])
  expect(transcript.entries.filter(({via}) => via === 'multicast')).toEqual([])
})

test('when multicast stops, members warn once and carry on by unicast', () => {
  const {fleet, world, links, a, b, c, d} = ringOf('abcd')
  const mend = links.cut({kind: 'multicast'})
  world.runFor(60_000)
  expectStory(fleet.members, [])
  expect([a, b, c, d].map(warnings)).toEqual([[], ['MULTICAST_LOST'], ['MULTICAST_LOST'], ['MULTICAST_LOST']])
  c.restart()
  world.runFor(300)
  expectStory([a, b, d], ['restarted c quick'])
  mend()
  world.runFor(3000)
  expect(a.role.ring.store.view.alive.filter(({bulletin}) => bulletin.deaf)).toEqual([])
})

test('the active broker stays while it lives, and moves when it stalls', () => {
  const {world, a, b, c} = ringOf('abc', {spec: (name) => ({role: name === 'a' ? 'agent' : 'broker'})})
  const active = () => a.role.activeBroker()?.name
  c.restart()
  world.runFor(1000)
  expect(active()).toBe('b')
  b.pause(4000)
  world.runFor(3000)
  expect(active()).toBe('c')
  world.runFor(3000)
  expect(active()).toBe('c')
  b.crash()
  c.crash()
  world.runFor(3000)
  expect(active()).toBeUndefined()
})

test('a member with as many tags and topics as allowed joins, at the smallest MTU', () => {
  const {fleet, world, a, b} = ringOf('ab', {spec: () => ({mtu: 1200})})
  const tags = Object.fromEntries(Array.from({length: 64}, (_, index) => [`k${index}`, 'v'.repeat(1024)]))
  const topics = Array.from({length: 256}, (_, index) => `${index}`.padEnd(255, 't'))
  const large = fleet.add('x'.repeat(255), {tags, topics, mtu: 1200})
  settle(fleet, 1000)
  large.act((now, role) => role.advertise(now, {topics: topics.slice(1)}))
  world.runFor(1000)
  for (const {role} of [a, b]) expect(role.member(large.name).topics).toHaveLength(255)
})

test('twins that have superseded each other across a split both end, and neither is said to have returned', () => {
  const {fleet, world, links, a, b, x} = ringOf(['a', 'b', 'x'])
  const twinHost = world.newHost()
  const mend = links.partition([a.host, x.host])
  x.restart()
  const twin = fleet.add('x', {hosts: [twinHost]})
  world.runFor(8000)
  mend()
  links.partition([a.host, twinHost])
  world.runFor(8000)
  clearEvents(fleet)
  links.heal()
  const reportsFailure = (observer) => story(observer).includes('failed x crashed')
  world.runUntil(() => [a, b].some(reportsFailure), 8000)
  const [{instance}] = [a, b].flatMap(({events}) => events).filter(({type}) => type === 'failed')
  expect([x, twin].find(({endpoint}) => endpoint.instance === instance).alive).toBe(false)
  world.runFor(8000)
  settle(fleet)
  expect([x.alive, twin.alive]).toEqual([false, false])
  for (const observer of [a, b]) expect(story(observer).filter((line) => / x/.test(line))).toEqual(['failed x crashed'])
})
