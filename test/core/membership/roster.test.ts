import {expect, test} from 'vitest'

import {Roster} from '../../../src/core/membership/roster/roster.js'
import {resolveTiming} from '../../../src/core/membership/timing.js'
import {call} from '../../../src/core/node/rpc.js'
import {ROSTER} from '../../../src/core/wire/messages/agent.js'
import {simulateRing} from '../../../src/sim/ring-scenario.js'
import {ringOf, settle} from './support.js'

const names = (list) =>
  list
    .map(({name}) => name)
    .sort()
    .join('')

function listsOf(world, keeper) {
  let answer
  const question = {to: keeper.address, type: ROSTER, question: {}, timeoutMs: 100}
  world.spawn({name: 'client', client: true}, ({endpoint, now}) =>
    call(endpoint, now, question, (_, lists) => (answer = lists)),
  )
  world.runUntil(() => answer, 200)
  return answer
}

test('an announcement enters both lists, and the swap drops those that were silent for a period', () => {
  const roster = new Roster(0, 6000)
  const hear = (now, name) => roster.hear(now, name, {name, role: 'agent', address: '198.18.0.1:7421', uptimeMs: 0})
  const lists = () => Object.values(roster.report(20_000)).map(names)
  hear(1, 'a')
  hear(2, 'b')
  expect(lists()).toEqual(['ab', 'ab'])
  roster.tick(roster.nextDeadline())
  expect(lists()).toEqual(['ab', ''])
  hear(7000, 'a')
  hear(7001, 'c')
  expect(lists()).toEqual(['abc', 'ac'])
  roster.tick(roster.nextDeadline())
  expect(lists()).toEqual(['ac', ''])
})

test.each([
  ['with multicast', {}, () => {}],
  ['without multicast', {multicast: false, peers: ['198.18.0.1:7421']}, () => {}],
  ['when multicast stops', {}, (links) => links.cut({kind: 'multicast'})],
  ['with T equal to T0', {timing: resolveTiming('lan', {swapMs: 2000})}, () => {}],
])('the leader and brokers keep the lists %s', (_, spec, fault) => {
  const {world, links, a, b, c, d} = ringOf('abcd', {
    spec: (name) => ({...spec, role: name === 'b' ? 'broker' : 'agent'}),
  })
  fault(links)
  for (let second = 0; second < 30; second++) {
    world.runFor(1000)
    if (second > 6) expect([a, b].map((keeper) => names(listsOf(world, keeper).working))).toEqual(['abcd', 'abcd'])
  }
  expect(listsOf(world, a).working).toContainEqual(
    expect.objectContaining({instance: d.endpoint.instance, address: d.address}),
  )
  expect(listsOf(world, c).code).toBe('NOT_KEPT')
  d.crash()
  world.runFor(12_000)
  expect(names(listsOf(world, b).working)).toBe('abc')
})

test('announcements alone are enough to find a stranger', () => {
  const {fleet, world, links, c} = ringOf('abc')
  const mend = links.partition([c.host])
  world.runFor(10_000)
  // Nothing but their announcements is left to tell either side of the other.
  for (const {role} of fleet.members) role.ring.discovery.nextDeadline = () => Infinity
  mend()
  settle(fleet, 2500)
})

test('T shorter than T0 is refused, and T follows T0 unless it is given', () => {
  expect(() => resolveTiming('lan', {swapMs: 1999})).toThrow(/--swap-interval .* shorter than --announce-interval/)
  expect(() => resolveTiming('lan', {heartbeatMs: 0})).toThrow(/--heartbeat/)
  expect(resolveTiming('relaxed', {announceMs: 10_000}).swapMs).toBe(30_000)
})

test(
  'at 1,000 members a dead rack of 50 is known to all in 5 s, and idling costs what it does at 10',
  {tags: 'slow'},
  () => {
    const scenario = {fault: 'crash', seed: 1, loss: 0, delayMs: 1, multicast: true}
    const small = simulateRing({...scenario, members: 10, count: 1})
    const large = simulateRing({...scenario, members: 1000, count: 50})
    expect(large.convergeMs).toBeGreaterThan(0)
    expect(large.convergeMs).toBeLessThan(5000)
    expect(large.falseFailures).toBe(0)
    expect(Math.abs(large.packetsPerMemberPerSecond / small.packetsPerMemberPerSecond - 1)).toBeLessThan(0.2)
  },
)
