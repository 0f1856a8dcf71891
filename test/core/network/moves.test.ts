import {describe, expect, test} from 'vitest'

import {firstEdition} from '../../../src/core/membership/view/release.js'
import {deliveryWorld, fileOf, noise, numbered} from '../delivery/support.js'
import {expectStory, ringOf, settle, story, warnings} from '../membership/support.js'

const addressesAt = ({role}) => role.members().map(({address}) => address)

function expectListed(fleet, withinMs) {
  const {running, world} = fleet
  const isListed = () =>
    running.every((member) => `${addressesAt(member)}` === `${running.map(({address}) => address)}`)
  const hasMoved = () => running.every(({address, host}) => address.startsWith(`${host}:`))
  expect(world.runUntil(() => hasMoved() && isListed() && fleet.agree(), withinMs, 5)).toBe(true)
}

describe.each([true, false])('with multicast %s', (multicast) => {
  const four = () =>
    ringOf('abcd', {spec: (_, fleet) => ({multicast, peers: fleet.members.slice(0, 1).map(({address}) => address)})})

  test.each(['a', 'c'])('%s changes its address, and nobody reports anything', (name) => {
    const ring = four()
    ring[name].changeAddresses([ring.world.newHost()], 1000)
    expectListed(ring.fleet, 1100)
    ring.world.runFor(15_000)
    expectStory(ring.fleet.members, [])
  })

  test.each(['a', 'c'])('%s is without an address for 20 s, and recovers as the same run', (name) => {
    const ring = four()
    ring[name].changeAddresses([ring.world.newHost()], 20_000)
    expectListed(ring.fleet, 23_000)
    const aboutIt = story(ring.d).filter((line) => !line.startsWith('leader-changed'))
    expect(aboutIt).toEqual([`failed ${name} unreachable`, `recovered ${name}`])
  })

  test('a member that has moved is still watched', () => {
    const {fleet, world, a, c} = four()
    c.changeAddresses([world.newHost()])
    expectListed(fleet, 100)
    c.crash()
    settle(fleet, 2000)
    expect(story(a)).toEqual(['failed c crashed'])
  })
})

test('one of two adapters changes its address, and is up at the new one', () => {
  const {fleet, world, a, c} = ringOf('abc', {spec: (_, {world}) => ({hosts: [world.newHost(0), world.newHost(1)]})})
  c.changeAddresses([world.newHost(0), c.hosts[1]], 5000)
  world.runFor(8000)
  expectListed(fleet, 0)
  expect(story(a)).toEqual(['adapter-down c eth0', 'adapter-up c eth0'])
})

test('a whole subnet is renumbered at once, and nobody reports anything', () => {
  const {fleet, world} = ringOf('abcde')
  for (const member of fleet.members) member.changeAddresses([world.newHost()], 500 * world.random())
  expectListed(fleet, 1500)
  world.runFor(15_000)
  expectStory(fleet.members, [])
})

describe('beside a member of level 1', () => {
  test('one that moves begins a new run', () => {
    const {fleet, world, a, b, c} = ringOf('abc')
    a.act((now, {ring: {store}}) => {
      const old = store.view.entries.get('b')
      const entries = [{...old, bulletin: {...old.bulletin, edition: firstEdition(1)}}]
      const stamp = {...store.view.stamp, number: store.view.stamp.number + 1}
      b.role.ring.report.bulletin = entries[0].bulletin
      store.issue(now, {base: store.view.stamp, stamp, broker: null, entries, removed: []})
    })
    settle(fleet)
    c.changeAddresses([world.newHost()])
    expectListed(fleet, 5000)
    expect([story(a), warnings(c)]).toEqual([['restarted c quick'], ['NEW_RUN']])
  })

  test('so does one whose leader turns out to drop the new address', () => {
    const {fleet, world, a, c} = ringOf('abc')
    const {leadership} = a.role.ring
    const update = leadership.updateMeta.bind(leadership)
    leadership.updateMeta = (now, instance, meta) => update(now, instance, {...meta, adapters: undefined})
    c.changeAddresses([world.newHost()])
    expectListed(fleet, 5000)
    expect([story(a), warnings(c)]).toEqual([['restarted c quick'], ['NEW_RUN']])
  })
})

describe.each([true, false])('delivery with multicast %s', (multicast) => {
  const items = [...numbered(200), fileOf('release', noise(300_000)), ...numbered(200, 'n')]

  test.each(['broker', 'a', 'publisher'])('loses and repeats nothing when the %s moves in mid-stream', (name) => {
    const net = deliveryWorld({multicast, subscribers: ['a', ['b']], bytesPerSecond: 1_000_000})
    const publisher = net.publisher().send(items)
    net.until(() => net.a.texts.length >= 200)
    const mover = net.members[name] ?? publisher.process
    mover.changeAddresses([net.world.newHost()], 700)
    expect(publisher.finish(10_000)).toMatchObject({missing: []})
    for (const subscriber of [net.a, net.b]) {
      expect(subscriber.texts).toEqual(publisher.items)
      expect([subscriber.runs.length, subscriber.log.gaps]).toEqual([1, []])
    }
    expect(net.b.events.filter(({type}) => /failed|restarted|left|primary/.test(type))).toEqual([])
  })

  test.each(['broker', 'a'])('fits its packets to the MTU of the %s, as that falls and rises', (name) => {
    const net = deliveryWorld({multicast, subscribers: ['a', 'b']})
    const largestPacket = () => {
      let largest = 0
      const stop = net.links.addRule(({message, to}) => {
        if (message && to === net.a.host) largest = Math.max(largest, message.type.encode(message.body).length)
      })
      expect(net.publish([fileOf('release', noise(100_000))])).toMatchObject({missing: []})
      stop()
      return largest
    }
    net[name].changeMtu(1200)
    net.world.runFor(100)
    expect(largestPacket()).toBeLessThan(1200)
    net[name].changeMtu(1500)
    net.world.runFor(100)
    expect(largestPacket()).toBeGreaterThan(1300)
  })
})
