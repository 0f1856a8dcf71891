import {describe, expect, test} from 'vitest'

import {LIMITS} from '../../../src/core/limits.js'
import {deliveryWorld, fileOf, noise, numbered, TOPIC} from './support.js'

const ABC = ['a', 'b', 'c']
const MBIT_100 = 12_500_000
const dropOnce = (net, matches) => {
  const dropped = new Set()
  net.links.addRule(({to, message}) => {
    const key = `${to} ${message?.body.packet}`
    if (message?.type.name !== 'DATA' || dropped.has(key) || !matches(to, message.body.packet)) return undefined
    dropped.add(key)
    return 'drop'
  })
}

describe('every subscriber gets everything once, in order', () => {
  const choices = ['each', 'cumulative'].flatMap((ack) =>
    ['buffer', 'drop'].flatMap((order) =>
      ['multicast', 'unicast'].map((replication) => ({ack, 'out-of-order': order, replication})),
    ),
  )
  test.each(choices)('through loss, duplication and reordering, with %j', (attributes) => {
    const net = deliveryWorld({subscribers: ABC, attributes, loss: 0.1, duplication: 0.05, jitterMs: 2, sealed: false})
    const lines = ['', ...numbered(1500, 'm', 100), noise(200_000).toString('latin1'), '', 'last']

    const receipt = net.publish(lines)

    expect(receipt).toMatchObject({status: 'complete', messages: 1504, bytes: 350_004, delivered: ABC, missing: []})
    for (const name of ABC) {
      expect(net[name].texts).toEqual(lines)
      expect(net[name].log.seen.map(({sequence}) => sequence)).toEqual(lines.map((_, index) => index + 1))
      expect(net[name].log.gaps).toEqual([])
    }
    expect(net.broker.counter('repairPackets')).toBeGreaterThan(0)
  })

  test('without multicast, and with the smallest MTU at one of them', () => {
    const net = deliveryWorld({subscribers: ['a', ['b', {mtu: 1200}]], multicast: false, loss: 0.05})
    const record = net.world.record()
    expect(net.publish([fileOf('release', noise(300_000))])).toMatchObject({status: 'complete', delivered: ['a', 'b']})
    for (const {message} of record.named('DATA', 'SLICE', 'REPAIR')) {
      expect(message.type.encode(message.body).length).toBeLessThanOrEqual(net.b.run.maxBodyBytes)
    }
  })

  test('from several publishers, in one order', () => {
    const net = deliveryWorld({subscribers: ABC, loss: 0.05, sealed: false, bytesPerSecond: MBIT_100})
    const publishers = ['x', 'y', 'z'].map((name) => net.publisher({name}).send(numbered(3000, name, 200)))
    for (const publisher of publishers) expect(publisher.finish().status).toBe('complete')
    expect(net.b.texts).toEqual(net.a.texts)
    expect(net.c.texts).toEqual(net.a.texts)
    for (const name of ['x', 'y', 'z']) {
      const own = net.a.log.seen.filter(({publisher}) => publisher === name)
      expect(own.map(({text}) => text)).toEqual(numbered(3000, name, 200))
    }
  })

  test('on each of 100 topics, and on none that it has not joined', () => {
    const topics = numbered(100, 't')
    const net = deliveryWorld({subscribers: [['a', {topics}], 'b'], sealed: false})
    const publishers = topics.map((topic) => net.publisher({topic, from: net.b}).send([topic]))
    for (const publisher of publishers) expect(publisher.finish().delivered).toEqual(['a'])
    expect(net.a.log.seen.map(({topic, text}) => `${topic} ${text}`).sort()).toEqual(
      topics.map((t) => `${t} ${t}`).sort(),
    )
    expect(net.b.counter('senselessData')).toBe(0)
  })
})

test('a message may be as large as the limit, and no larger', () => {
  const net = deliveryWorld({subscribers: ['a'], sealed: false})
  const publisher = net.publisher()
  expect(() => publisher.send([Buffer.alloc(LIMITS.messageBytes + 1)])).toThrow(/limit/)
  const receipt = net.publish(['x'.repeat(LIMITS.messageBytes)])
  expect(receipt).toMatchObject({status: 'complete', bytes: LIMITS.messageBytes})
  expect(net.a.texts[0].length).toBe(LIMITS.messageBytes)
})

test('a lone message and its receipt wait for no timer', () => {
  const net = deliveryWorld({subscribers: ABC, delayMs: 1})
  const publisher = net.publisher()
  net.world.runFor(100)
  for (let index = 0; index < 3; index++) {
    const sentAtMs = net.world.now
    publisher.send(['ping'])
    net.until(() => publisher.completions.length > index)
    expect(net.world.now - sentAtMs).toBeCloseTo(4)
  }
})

test('small messages are packed into full datagrams', () => {
  const net = deliveryWorld({subscribers: ['a'], sealed: false})
  net.publish(numbered(20_000, 'm', 100))
  expect(net.broker.counter('dataPackets')).toBeLessThan((20_000 * 100) / 1350)
})

describe('repair', () => {
  test('many that miss one packet cause one repair', () => {
    const net = deliveryWorld({subscribers: numbered(20, 's'), sealed: false})
    dropOnce(net, (_to, packet) => packet === 1)
    expect(net.publish(['x'.repeat(5000)]).status).toBe('complete')
    expect(net.broker.counter('naksReceived')).toBeGreaterThanOrEqual(20)
    expect(net.broker.counter('repairPackets')).toBe(1)
  })

  test('one XOR mends a different packet at each', () => {
    const net = deliveryWorld({subscribers: ABC})
    dropOnce(net, (to, packet) => to === net[ABC[packet - 1]]?.host)
    const message = noise(6000).toString('latin1')
    expect(net.publish([message]).status).toBe('complete')
    for (const name of ABC) expect(net[name].texts).toEqual([message])
    expect([net.broker.counter('repairPackets'), net.broker.counter('packetsRepaired')]).toEqual([1, 3])
  })

  test('5% loss at each of eight costs under 10% more packets, and is not taken for congestion', () => {
    const net = deliveryWorld({subscribers: numbered(8, 's'), sealed: false, bytesPerSecond: MBIT_100})
    // The publisher's own stream is spared, as on the broker's host.
    net.links.addRule(({kind}) => (kind !== 'tcp' && net.world.random() < 0.05 ? 'drop' : undefined))
    const receipt = net.publish([fileOf('release', noise(8_000_000))])
    expect(receipt.status).toBe('complete')
    expect(net.broker.counter('repairPackets') / net.broker.counter('dataPackets')).toBeLessThan(0.1)
    expect(receipt.elapsedMs).toBeLessThan((1.35 * 8_000_000 * 1000) / MBIT_100)
  })

  test('the stream yields to a slow link with a short queue', () => {
    const net = deliveryWorld({subscribers: ['a'], sealed: false})
    const [packetMs, queuePackets] = [1.2, 30]
    let freeAtMs = 0
    net.links.addRule(({to, message}) => {
      if (to !== net.a.host || !message?.type.bulk) return undefined
      if (freeAtMs - net.world.now > queuePackets * packetMs) return 'drop'
      freeAtMs = Math.max(freeAtMs, net.world.now) + packetMs
      return freeAtMs - net.world.now
    })
    const receipt = net.publish([fileOf('release', noise(4_000_000))])
    const packets = net.broker.counter('dataPackets')
    expect(net.broker.counter('congestionEvents')).toBeGreaterThan(0)
    expect(net.broker.counter('repairPackets') / packets).toBeLessThan(0.1)
    expect(receipt.elapsedMs).toBeLessThan(1.2 * packets * packetMs)
  })
})

describe('one that stops hearing the group', () => {
  test('is served by unicast, with a warning, and by multicast again once it hears', () => {
    const net = deliveryWorld({subscribers: ABC, sealed: false})
    const via = () => net.broker.role.relay.stats(TOPIC).receivers.map((receiver) => receiver.via)
    const mend = net.links.cut({to: net.b.host, kind: 'multicast'})

    expect(net.publish([fileOf('release', noise(3_000_000))])).toMatchObject({status: 'complete', delivered: ABC})
    expect(net.broker.warnings.filter(({code}) => code === 'DEAF_TO_MULTICAST')).toHaveLength(1)
    expect(via()).toEqual(['multicast', 'unicast', 'multicast'])

    mend()
    expect(net.publish(['again']).status).toBe('complete')
    expect(via()).toEqual(['multicast', 'multicast', 'multicast'])
  })
})

describe('priorities and rate', () => {
  const twoTopics = (attributes) => {
    const net = deliveryWorld({subscribers: [['a', {topics: [TOPIC, 'alerts']}]], sealed: false, delayMs: 0.1})
    net.set(attributes, 'alerts')
    net.links.conditions.bytesPerSecond = MBIT_100
    return net
  }

  test('an urgent message overtakes a bulk transfer', () => {
    const net = twoTopics({priority: 'high'})
    const bulk = net.publisher().send([fileOf('release', noise(8_000_000))])
    const alerts = net.publisher({topic: 'alerts', name: 'alarm'})
    net.world.runFor(300)
    const sentAtMs = net.world.now
    alerts.send(['fire']).finish()
    expect(net.a.log.seen[0].atMs - sentAtMs).toBeLessThan(30)
    expect(bulk.finish().status).toBe('complete')
  })

  test('a higher level gets more of the link, and a lower one is not starved', () => {
    const net = twoTopics({priority: '7'})
    const low = net.publisher().send([fileOf('low', noise(8_000_000))])
    net.publish([fileOf('high', noise(8_000_000))], {topic: 'alerts', name: 'other'})
    const share = low.role.progress().sentBytes / 8_000_000
    expect(share).toBeGreaterThan(0.08)
    expect(share).toBeLessThan(0.25)
  })

  test('rate caps a topic', () => {
    const net = deliveryWorld({subscribers: ['a'], attributes: {rate: '1MB/s'}, sealed: false})
    const {elapsedMs} = net.publish([fileOf('release', noise(2_000_000))])
    expect(elapsedMs).toBeGreaterThan(1850)
    expect(elapsedMs).toBeLessThan(2150)
  })
})

describe('unreliable delivery', () => {
  test.each([
    ['the publisher', {}, {unreliable: true}],
    ['the topic', {reliable: 'false'}, {}],
  ])('by the choice of %s needs no acknowledgement, and waits for nobody', (_, attributes, settings) => {
    const net = deliveryWorld({subscribers: ABC, attributes})
    const lines = [...numbered(300, 'm', 50), 'x'.repeat(5000)]
    const record = net.world.record()
    net.c.pause()
    expect(net.publish(lines, settings)).toMatchObject({status: 'sent', messages: 301, delivered: [], missing: []})
    net.world.runFor(100)
    expect(net.a.texts).toEqual(lines)
    expect(record.named('ACK', 'NAK', 'POLL')).toEqual([])
  })

  test('reports what was lost as gaps, exactly', () => {
    const net = deliveryWorld({subscribers: ['a'], loss: 0.2, sealed: false})
    net.publish(numbered(2000, 'm', 100), {unreliable: true})
    net.world.runFor(100)
    const {seen, gaps} = net.a.log
    const lost = gaps.flatMap(({from, to}) => Array.from({length: to - from + 1}, (_, index) => from + index))
    const accounted = [...lost, ...seen.map(({sequence}) => sequence)].sort((a, b) => a - b)
    expect(lost.length).toBeGreaterThan(100)
    expect(accounted).toEqual(accounted.map((_, index) => index + 1))
  })

  test.each([{require: {count: 5}}, {expect: ['a']}])('cannot vouch for %j, so nothing is sent', (demand) => {
    const net = deliveryWorld({subscribers: ['a'], attributes: {reliable: 'false'}})
    expect(net.publish(['m'], demand)).toMatchObject({code: 'NOT_RELIABLE'})
    net.world.runFor(100)
    expect(net.a.texts).toEqual([])
  })

  test('to nobody is not called sent', () => {
    const net = deliveryWorld({subscribers: ['a']})
    expect(net.publish(['m'], {topic: 'empty', unreliable: true}).status).toBe('undelivered')
  })
})
