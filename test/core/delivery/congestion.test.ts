import {describe, expect, test} from 'vitest'

import {bottleneck, tcpFlow} from './bottleneck.js'
import {deliveryWorld, fileOf, numbered, TOPIC} from './support.js'

const zeros = (name, megabytes) => fileOf(name, Buffer.alloc(megabytes * 1e6))
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

function behind(path, subscriber = 'a') {
  const net = deliveryWorld({subscribers: [subscriber], sealed: false, delayMs: 0.05})
  return {net, link: bottleneck(net, net.a.host, path)}
}

/** Sends a file, and returns its rate in Mbit/s. */
function send(net, megabytes) {
  const {status, elapsedMs} = net.publish([zeros('release', megabytes)])
  expect(status).toBe('complete')
  return (megabytes * 8000) / elapsedMs
}

const repairShare = ({broker}) => broker.counter('repairPackets') / broker.counter('dataPackets')

describe('alone on a path', {tags: 'slow'}, () => {
  test('packets that overtake each other are not taken for lost', () => {
    const {net} = behind({megabits: 100, queueMs: 50, delayMs: 9, jitterMs: 2})
    expect(send(net, 32)).toBeGreaterThan(70)
    expect(repairShare(net)).toBeLessThan(0.005)
  })

  test('real losses among them are still repaired, about once each', () => {
    const {net} = behind({megabits: 100, queueMs: 50, delayMs: 9, jitterMs: 2, loss: 0.05})
    expect(send(net, 16)).toBeGreaterThan(55)
    expect(repairShare(net)).toBeLessThan(0.07)
  })

  test('a long path is filled, and its buffer is not', () => {
    const {net, link} = behind({megabits: 80, queueMs: 100, delayMs: 50})
    expect(send(net, 32)).toBeGreaterThan(56)
    expect(link.dropped).toBe(0)
  })

  test.each([0, 0.05])('a deep buffer holds only a short queue, at a loss of %d', (loss) => {
    const {net, link} = behind({megabits: 20, queueMs: 500, loss})
    expect(send(net, 6)).toBeGreaterThan(16)
    expect(median(link.waits)).toBeLessThan(5)
  })

  test('a buffer too short to show as delay is found by its losses', () => {
    const {net} = behind({megabits: 20, queueMs: 4, delayMs: 20})
    expect(send(net, 16)).toBeGreaterThan(8)
    expect(repairShare(net)).toBeLessThan(0.08)
  })

  test('a receiver that gets the processor only now and then is not taken for a queue', () => {
    const net = deliveryWorld({subscribers: ['a'], sealed: false, delayMs: 0.05})
    net.links.addRule(({to}) => (to === net.a.host ? 10 - (net.world.now % 10) : undefined))
    expect(send(net, 16)).toBeGreaterThan(150)
  })
})

describe('beside TCP', {tags: 'slow'}, () => {
  const LINK = {megabits: 20, queueMs: 45}

  function share(path, kind) {
    const {net, link} = behind(path)
    const publisher = net.publisher().send([zeros('release', 6)])
    net.world.runFor(200)
    const [flow, fromMs] = [tcpFlow(net, link, kind), net.world.now]
    const {status, elapsedMs} = publisher.finish()
    expect(status).toBe('complete')
    return {tcp: flow.bytes / (net.world.now - fromMs), megabits: (6 * 8000) / elapsedMs}
  }

  function besideItsLike(path, kind) {
    const {net, link} = behind(path)
    const flows = [tcpFlow(net, link, kind), tcpFlow(net, link, kind)]
    net.world.runFor(10_000)
    return (flows[0].bytes + flows[1].bytes) / 2 / 10_000
  }

  test.each([
    ['keeps a short queue', 0, {packets: 3}],
    ['keeps a short queue', 0.05, {packets: 3}],
    ['fills the buffer', 0, {}],
    ['fills the buffer', 0.05, {}],
  ])('a flow that %s keeps two thirds of its due at a loss of %d, and the file is not starved', (_, loss, kind) => {
    const {tcp, megabits} = share({...LINK, loss}, kind)
    expect(tcp / besideItsLike({...LINK, loss}, kind)).toBeGreaterThan(2 / 3)
    expect(megabits).toBeGreaterThan(3)
  })
})

test('priorities hold at a bottleneck beyond the broker', {tags: 'slow'}, () => {
  const {net} = behind({megabits: 100, queueMs: 50}, ['a', {topics: [TOPIC, 'alerts']}])
  net.set({priority: 'high'}, 'alerts')
  net.publisher().send([zeros('low', 16)])
  net.world.runFor(200)
  const lowBytes = () => net.broker.role.relay.stats(TOPIC).bytes
  const before = lowBytes()
  net.publish([zeros('high', 12)], {topic: 'alerts', name: 'other'})
  expect((lowBytes() - before) / 12e6).toBeGreaterThan(0.08)
  expect((lowBytes() - before) / 12e6).toBeLessThan(0.25)
})

test('unreliable messages leave at 5 MB/s at most, every copy counted', () => {
  const net = deliveryWorld({subscribers: ['a', 'b', 'c', 'd'], multicast: false, sealed: false})
  const fromMs = net.world.now
  net.publish(numbered(500, 'm', 1000), {unreliable: true})
  net.until(() => net.d.log.seen.length === 500)
  expect(net.world.now - fromMs).toBeGreaterThan(380)
})
