import {describe, expect, test} from 'vitest'

import {ReorderBuffer} from '../../../src/core/delivery/subscriber/reorder-buffer.js'
import {xorInto} from '../../../src/core/util/xor.js'
import {PacketKind, shapeOf} from '../../../src/core/wire/messages/blocks.js'
import {JUNK, sendJunk} from './junk.js'
import {deliveryWorld, fileOf, noise, numbered} from './support.js'

const AB = ['a', 'b']
const COMPLETE = {status: 'complete', delivered: AB, missing: []}
const MBIT_100 = 12_500_000
const release = (bytes = 1_000_000) => [fileOf('release', noise(bytes))]
const shareOfSlices = ({broker}) => broker.counter('slicePackets') / broker.counter('dataPackets')

test.each([
  ['a file', release()],
  ['small messages', numbered(10_000, 'm', 100)],
])('%s: many packets share one seal', (_, items) => {
  const net = deliveryWorld({subscribers: AB})
  const record = net.world.record()
  expect(net.publish(items)).toMatchObject(COMPLETE)
  const slices = record.named('SLICE')
  const blocks = new Set(slices.map(({message}) => message.body.block.first))
  expect(shareOfSlices(net)).toBeGreaterThan(0.98)
  expect(slices.length / blocks.size).toBeGreaterThan(25)
})

test('a lone message that fills part of a block waits for nothing', () => {
  const net = deliveryWorld({subscribers: AB, delayMs: 1})
  const publisher = net.publisher()
  net.world.runFor(100)
  const sentAtMs = net.world.now
  publisher.send(['x'.repeat(12_000)])
  net.until(() => publisher.completions.length > 0)
  expect(net.world.now - sentAtMs).toBeCloseTo(4)
  expect(shareOfSlices(net)).toBe(1)
})

test('a lost slice costs one packet, and one XOR mends a different slice at each', () => {
  const net = deliveryWorld({subscribers: AB})
  const lost = {[net.a.host]: 0, [net.b.host]: 3}
  net.links.addRule(({to, message}) =>
    message?.type.name === 'SLICE' && message.body.packet === lost[to] ? 'drop' : 0,
  )
  const message = noise(12_000).toString('latin1')
  expect(net.publish([message])).toMatchObject(COMPLETE)
  expect([net.a.texts, net.b.texts]).toEqual([[message], [message]])
  expect([net.broker.counter('repairPackets'), net.broker.counter('packetsRepaired')]).toEqual([1, 2])
})

test('blocks of which no slice arrives are rebuilt from repairs', () => {
  const net = deliveryWorld({subscribers: AB})
  net.links.addRule(({to, message}) => (to === net.a.host && message?.type.name === 'SLICE' ? 'drop' : 0))
  expect(net.publish(release(100_000))).toMatchObject(COMPLETE)
  expect(net.a.counter('packetsRecovered')).toBeGreaterThanOrEqual(net.broker.counter('slicePackets'))
  expect(shareOfSlices(net)).toBeGreaterThan(0.2)
})

test('under a low rate no message waits for the rest of a large block', () => {
  const net = deliveryWorld({subscribers: AB, attributes: {rate: '50kB/s'}})
  const sentAtMs = net.world.now
  expect(net.publish(numbered(10, 'm', 6000))).toMatchObject(COMPLETE)
  expect(net.broker.counter('slicePackets')).toBe(0)
  expect(net.a.log.seen.at(-1).atMs - sentAtMs).toBeLessThan(1500)
})

test.each([{window: '4KiB'}, {'out-of-order': 'drop'}])('blocks on their way survive a change to %j', (change) => {
  const net = deliveryWorld({subscribers: AB, sealed: false, bytesPerSecond: MBIT_100})
  const publisher = net.publisher().send(release(600_000))
  net.until(() => net.broker.counter('slicePackets') > 100)
  const mend = net.links.addRule(({message}) => (message?.type.bulk ? 'drop' : 0))
  net.set(change)
  mend()
  expect(publisher.finish()).toMatchObject(COMPLETE)
  expect(shareOfSlices(net)).toBeLessThan(0.9)
})

test('a poll still rides with the data while only slices flow', () => {
  const net = deliveryWorld({subscribers: AB, sealed: false, bytesPerSecond: 2_000_000})
  net.set({'poll-interval': '200ms'})
  const record = net.world.record()
  expect(net.publish(numbered(15_000, 'm', 100))).toMatchObject(COMPLETE)
  const [rider] = record.named('RIDER')
  const answers = record.named('RESPONSE_CLAIM', 'STATUS_RESPONSE').filter(({atMs}) => atMs > rider.atMs)
  expect(answers.length).toBeGreaterThan(0)
  expect(record.named('STATUS_REQUEST').filter(({atMs}) => atMs >= rider.atMs && atMs < answers[0].atMs)).toEqual([])
})

describe('junk aimed at blocks on their way', () => {
  const cases = Object.keys(JUNK).flatMap((junk) => [0.02, 1].map((share) => ({junk, share})))
  test.each(cases)('costs only time: $junk, for a share of $share of the slices, at 5% loss', ({junk, share}) => {
    const net = deliveryWorld({subscribers: AB, sealed: false, loss: 0.05, bytesPerSecond: MBIT_100})
    sendJunk(net, net.a, JUNK[junk], share)
    const lines = numbered(3000, 'm', 100)

    expect(net.publish([...lines, ...release(300_000)])).toMatchObject(COMPLETE)

    for (const name of AB) expect(net[name].texts).toEqual([...lines, 'release'])
    expect(net.a.log.gaps).toEqual([])
    expect(net.a.counter('senselessData')).toBe(0)
    const spoils = junk === 'payload' || junk === 'a later slice of the block'
    expect(net.a.counter('blocksSpoiled') > 0).toBe(spoils)
    expect(net.a.counter('forgedSlices') > 0).toBe(junk === 'a block far ahead' || junk === 'the next block')
  })

  test('makes the broker seal each packet for a while', () => {
    const net = deliveryWorld({subscribers: AB, sealed: false})
    const stop = sendJunk(net, net.a, JUNK.payload, 1)
    expect(net.publish(release(3_000_000))).toMatchObject(COMPLETE)
    expect(shareOfSlices(net)).toBeLessThan(0.3)

    stop()
    net.world.runFor(11_000)
    const before = net.broker.counter('slicePackets')
    expect(net.publish(release())).toMatchObject(COMPLETE)
    expect(net.broker.counter('slicePackets') - before).toBeGreaterThan(600)
  })

  test('cannot reach plaintext through an XOR repair', () => {
    const buffer = new ReorderBuffer(0, {open: () => undefined})
    buffer.windowBytes = 1_000_000
    const plain = {kind: PacketKind.plain, payload: Buffer.from('true')}
    const slice = {kind: PacketKind.slice, payload: Buffer.from('seal')}
    const payload = Buffer.from(plain.payload)
    xorInto(payload, slice.payload)
    buffer.accept(1, {...slice, payload: Buffer.from('junk')}, false)
    expect(buffer.repair({packets: [0, 1], lengths: shapeOf(plain) ^ shapeOf(slice), payload})).toBe('useless')
    expect(buffer.isReady).toBe(false)
  })
})

test('a block under a key that the subscriber has dropped is sent again under the new one', () => {
  const net = deliveryWorld({subscribers: AB, sealed: false})
  const [oldKey, newKey] = [new Uint8Array(32), new Uint8Array(32).fill(1)]
  const publisher = net.publisher()
  net.world.runFor(100)
  const mend = net.links.addRule(({to, message}) => (to === net.a.host && message?.type.bulk ? 'drop' : 0))
  const message = 'x'.repeat(12_000)
  publisher.send([message])
  net.until(() => net.b.texts.length === 1)
  for (const {endpoint} of [net.broker, net.b]) endpoint.environment.keyring.replace([newKey, oldKey])
  net.a.endpoint.environment.keyring.replace([newKey])
  mend()
  expect(publisher.finish()).toMatchObject(COMPLETE)
  expect([net.a.texts, net.a.counter('blocksSpoiled')]).toEqual([[message], 1])
})
