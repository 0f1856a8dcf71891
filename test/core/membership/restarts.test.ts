import {expect, test} from 'vitest'

import {Fleet} from '../../../src/sim/fleet.js'
import {clearEvents, expectStory, leaders, ringOf, settle, story} from './support.js'

const HELD = {downMs: 0, holdProclaimMs: 1000}
const EXCHANGE = ['NOT_YOUR_NEIGHBOR', 'PROCLAIM', 'DEATH', 'INVITE', 'JOIN', 'CHANGES']
const detail = ({type, body}) => (type.name === 'DEATH' ? body.successor?.detectedBy : undefined)

test('PROCLAIM makes the downstream neighbour send DEATH to the leader', async () => {
  const {world, a, b, c, d, e} = ringOf('abcde')
  const previousInstance = c.endpoint.instance
  const transcript = world.record()
  c.restart()
  world.runFor(20)
  expect(transcript.named('DEATH')).toMatchObject([{from: 'd', to: 'a'}])
  await expect(transcript.format({only: EXCHANGE, detail})).toMatchFileSnapshot('transcripts/restart-by-proclaim.txt')
  world.runFor(30_000)
  const restarted = {type: 'restarted', quick: true, detectedBy: 'proclaim', witness: 'd', previousInstance}
  for (const {events} of [a, b, d, e]) expect(events).toMatchObject([{...restarted, id: a.events[0].id}])
})

test('NOT_YOUR_NEIGHBOR makes the upstream neighbour send DEATH to the leader', async () => {
  const {world, a, b, c, d, e} = ringOf('abcde')
  const transcript = world.record()
  c.restart({}, HELD)
  world.runFor(300)
  expect(transcript.named('DEATH')).toMatchObject([{from: 'b', to: 'a'}])
  expect(transcript.named('PROCLAIM', 'ANNOUNCE').filter(({from}) => from === 'c')).toEqual([])
  expect(c.role.isSettled()).toBe(false)
  await expect(transcript.format({only: EXCHANGE, detail})).toMatchFileSnapshot('transcripts/restart-by-heartbeat.txt')
  world.runFor(30_000)
  expect(c.role.isSettled()).toBe(true)
  const restarted = {type: 'restarted', quick: true, detectedBy: 'not-your-neighbor', witness: 'b', injected: true}
  for (const {events} of [a, b, d, e]) expect(events).toMatchObject([restarted])
})

test.each([undefined, HELD])('a restart of the leader passes the lead on in the same view (%o)', (injectedRestart) => {
  const {fleet, world, a, b, c, d} = ringOf('abcd')
  const {number} = b.role.ring.store.view.stamp
  a.restart({}, injectedRestart)
  world.runFor(10_000)
  expectStory([b, c, d], ['restarted a quick', 'leader-changed b'])
  expect(b.role.ring.store.view.stamp.number).toBe(number + 1)
  expect(fleet.agree()).toBe(true)
})

test.each(
  ['cd', 'cde', 'ab', 'abc', 'abcde'].flatMap((names) => [
    [names, undefined],
    [names, HELD],
  ]),
)('neighbours %s restart together, and each is reported once (%o)', (names, injectedRestart) => {
  const net = ringOf('abcdef')
  for (const name of names) net[name].restart({}, injectedRestart)
  net.world.runFor(10_000)
  expect(net.fleet.agree()).toBe(true)
  for (const observer of net.fleet.members.filter(({name}) => !names.includes(name))) {
    const told = story(observer).filter((line) => !line.startsWith('leader-changed'))
    expect(told.sort()).toEqual([...names].map((name) => `restarted ${name} quick`))
  }
})

test('a restart that only a check reveals', () => {
  const {world, links, a, b, c, d} = ringOf('abcd')
  links.addRule(({message}) => (message?.type.name === 'NOT_YOUR_NEIGHBOR' ? 'drop' : undefined))
  c.restart({}, {downMs: 0, holdProclaimMs: 5000})
  world.runFor(10_000)
  for (const {events} of [a, b, d]) expect(events).toMatchObject([{quick: true, detectedBy: 'check', witness: 'd'}])
})

test('a restart that only a merge reveals', () => {
  const {fleet, world, links, a, b, c, d, e} = ringOf('abcde')
  const mend = links.partition([d.host, e.host])
  d.restart()
  e.restart()
  world.runFor(20_000)
  clearEvents(fleet)
  mend()
  settle(fleet)
  for (const {events} of [a, b, c]) {
    expect(events).toMatchObject(Array(2).fill({type: 'restarted', quick: false, detectedBy: 'merge'}))
  }
})

test.each([
  ['port', () => ({port: 9000})],
  ['host', (world) => ({hosts: [world.newHost()]})],
])('a restart on a new %s is still one quick restart', (_, move) => {
  const {world, a, b, c, d} = ringOf('abcd')
  c.restart(move(world))
  world.runFor(10_000)
  expectStory([a, b, d], ['restarted c quick'])
  expect(a.role.member('c').address).toBe(c.address)
})

test('a restart on a new host, with the old one gone from the network', () => {
  const {world, links, a, b, c, d} = ringOf('abcd')
  links.partition([c.host])
  c.restart({hosts: [world.newHost()]})
  world.runFor(10_000)
  expectStory([a, b, d], ['restarted c quick'])
})

test('two members of one host that come back on each other’s ports have both restarted', () => {
  const {fleet, world, a, b, c} = ringOf('abc', {
    spec: (name, {members}) => (name === 'c' ? {hosts: members[1].hosts} : {}),
  })
  b.crash()
  c.restart()
  world.runFor(300)
  b.restart()
  world.runFor(10_000)
  expect([c.address, b.address].map((address) => address.slice(-4))).toEqual(['7421', '7422'])
  expect(story(a).sort()).toEqual(['restarted b quick', 'restarted c quick'])
  expect(fleet.agree()).toBe(true)
})

test('another name on the old address is a crash and a newcomer', () => {
  const {fleet, world, a, b, c} = ringOf('abc')
  c.crash()
  fleet.add('x', {hosts: c.hosts})
  world.runFor(10_000)
  expectStory([a, b], ['joined x', 'failed c crashed'])
})

test('a slow restart is a failure, then a restart that is not quick', () => {
  const {world, a, b, c} = ringOf('abc')
  c.crash()
  world.runFor(5000)
  c.restart()
  world.runFor(5000)
  expectStory([a, b], ['failed c crashed', 'restarted c'])
})

test('every run of a crash loop is counted, also by a member that slept through part of it', () => {
  const {world, a, b, c, d} = ringOf('abcd')
  for (let run = 0; run < 100; run++) {
    if (run === 50) b.pause(700)
    c.restart()
    world.runFor(60)
  }
  world.runFor(10_000)
  expectStory([a, b, d], Array(100).fill('restarted c quick'))
  expect(c.role.ring.store.self.restarts).toBe(100)
})

test('packets of the old run that arrive late change nothing', () => {
  const {world, links, a, b, c, d} = ringOf('abcd')
  const undelay = links.addRule(({from}) => (from === c.host ? 600 : undefined))
  c.restart()
  world.runFor(100)
  undelay()
  c.restart()
  world.runFor(20_000)
  expectStory([a, b, d], ['restarted c quick'])
  expect(a.role.member('c').instance).toBe(c.endpoint.instance)
})

test('a superseded run that wakes exits, however many runs came after it', () => {
  const {fleet, world, a, b, c} = ringOf('abc')
  c.pause()
  const heir = fleet.add('c')
  world.runFor(3000)
  for (let run = 0; run < 30; run++) {
    heir.restart()
    world.runFor(100)
  }
  clearEvents(fleet)
  c.resume()
  world.runFor(5000)
  expect(c.exit.error).toMatchObject({code: 'SUPERSEDED'})
  expectStory([a, b], [])
})

test.each(['a', 'c'])('a twin of %s exits and names the holder, and nobody else notices', (name) => {
  const net = ringOf('abc')
  const twin = net.fleet.add(name)
  net.world.runFor(10_000)
  expect(twin.exit.error.code).toBe('NAME_TAKEN')
  expect(twin.exit.error.message).toContain(`${net[name].endpoint.instance} at ${net[name].address}`)
  expectStory(net.fleet.members, [])
})

test.each([1, 2, 3, 4])('seed %i: of twins that meet in a merge, the older keeps the name', (seed) => {
  const {fleet, world, links, a} = ringOf('a', {seed})
  const mend = links.partition([a.host])
  const twin = fleet.add('a')
  world.runFor(5000)
  mend()
  world.runFor(5000)
  expect([a.alive, twin.alive]).toEqual([true, false])
})

test.each([1, 2, 3])('seed %i: members that start together with one default name number themselves', (seed) => {
  const fleet = new Fleet({seed})
  const hosts = [fleet.world.newHost()]
  for (let count = 0; count < 5; count++) fleet.add('box', {hosts, nameIsDefault: true})
  settle(fleet, 1500)
  const names = fleet.members.map(({endpoint}) => endpoint.name)
  expect(names.toSorted()).toEqual(['box', 'box~2', 'box~3', 'box~4', 'box~5'])

  const numbered = fleet.members[names.indexOf('box~3')]
  clearEvents(fleet)
  numbered.restart()
  fleet.world.runFor(5000)
  expectStory(
    fleet.members.filter((member) => member !== numbered),
    ['restarted box~3 quick'],
  )
  expect(leaders(fleet)).toHaveLength(1)
})

test('a default name does not displace a holder that is only stalled', () => {
  const {fleet, world, b} = ringOf('ab')
  b.pause(5000)
  const newcomer = fleet.add('b', {nameIsDefault: true})
  world.runFor(10_000)
  expect([b.alive, newcomer.endpoint.name]).toEqual([true, 'b~2'])
})
