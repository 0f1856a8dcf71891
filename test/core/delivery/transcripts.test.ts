import {expect, test} from 'vitest'

import {deliveryWorld, fileOf, noise, numbered, reasons, TOPIC} from './support.js'

const SHOWN = [
  ...['PUBLISH', 'PUBLISH_ACCEPTED', 'BATCH', 'FILE', 'FILE_END', 'REREAD', 'PROGRESS', 'REFUSED'],
  ...['START', 'STARTED', 'DATA', 'SLICE', 'UNRELIABLE', 'REPAIR', 'ACK', 'NAK', 'POLL', 'LAPSE', 'LAPSE_NOTED'],
  ...['LEAVE', 'LEAVING', 'EVICT'],
]
const THREE_PACKETS = 'x'.repeat(3500)

const range = (from, to) => (to === from + 1 ? `${from}` : `${from}–${to - 1}`)
const words = (...parts) => parts.filter(Boolean).join(', ')
const acknowledgement = ({received, processed, holes}) =>
  words(`received ${received}`, `processed ${processed}`, ...holes.map(({from, to}) => `missing ${range(from, to)}`))
const verdict = ({name, from, to, lapse}) => `${name} ${lapse?.reason ?? 'has'} ${range(from, to)}`

const DETAILS = {
  PUBLISH: ({topic}) => topic,
  PUBLISH_ACCEPTED: ({rollCall}) => `for ${rollCall.present.map(({name}) => name).join(' ')}`,
  BATCH: ({counter, count}) => `message ${range(counter, counter + count)}`,
  PROGRESS: ({launched, verdicts}) => words(`launched ${launched}`, ...verdicts.map(verdict)),
  START: ({packet, missedFrom}) => words(`at packet ${packet}`, missedFrom && `missed from ${missedFrom}`),
  DATA: ({packet, ask}) => words(`packet ${packet}`, ask && 'ask'),
  SLICE: ({packet, block, ask}) => words(`packet ${packet}`, `block ${block.first}`, ask && 'ask'),
  UNRELIABLE: ({packet}) => `packet ${packet}`,
  REPAIR: ({packets}) => `packet ${packets.join(' ⊕ ')}`,
  POLL: ({sent}) => `sent ${sent}`,
  LAPSE: ({from, to, lapse}) => `${lapse.reason} ${range(from, to)}`,
  REFUSED: ({code}) => code,
  ACK: acknowledgement,
  NAK: acknowledgement,
}

function expectTranscript(transcript, name) {
  const text = transcript.format({only: SHOWN, detail: ({type, body}) => DETAILS[type.name]?.(body)})
  return expect(text).toMatchFileSnapshot(`transcripts/${name}.txt`)
}

/** Drops the first DATA with each of these packet numbers, at that subscriber. */
function lose(net, losses) {
  const pending = new Set(Object.entries(losses).map(([name, packet]) => `${net[name].host} ${packet}`))
  net.links.addRule(({to, message}) =>
    message?.type.name === 'DATA' && pending.delete(`${to} ${message.body.packet}`) ? 'drop' : undefined,
  )
}

function recorded(setup) {
  const net = deliveryWorld({subscribers: ['a', 'b'], ...setup})
  return {net, transcript: net.world.record()}
}

const acksOf = (transcript, name) => transcript.named('ACK').filter(({from}) => from === name)

test.each([
  ['cumulative', 1],
  ['each', 3],
])('ack=%s', async (ack, acks) => {
  const {net, transcript} = recorded({attributes: {ack}})
  expect(net.publish(numbered(3)).status).toBe('complete')
  expect(acksOf(transcript, 'a')).toHaveLength(acks)
  await expectTranscript(transcript, `ack-${ack}`)
})

test.each([
  ['buffer', 1],
  ['drop', 2],
])('out-of-order=%s', async (order, repairs) => {
  const {net, transcript} = recorded({attributes: {'out-of-order': order}})
  lose(net, {b: 1})
  expect(net.publish([THREE_PACKETS]).status).toBe('complete')
  expect(transcript.named('REPAIR')).toHaveLength(repairs)
  await expectTranscript(transcript, `out-of-order-${order}`)
})

test('a packet behind its turn is dropped as a duplicate', async () => {
  const {net, transcript} = recorded()
  net.links.addRule(({to, message}) =>
    to === net.b.host && message?.type.name === 'DATA' && message.body.packet === 1 ? 30 : 0,
  )
  net.publish([THREE_PACKETS])
  net.world.runFor(50)
  expect([net.b.texts.length, net.b.counter('duplicatePackets')]).toEqual([1, 1])
  await expectTranscript(transcript, 'duplicate')
})

test('one XOR repairs two losses', async () => {
  const {net, transcript} = recorded()
  lose(net, {a: 0, b: 1})
  expect(net.publish([THREE_PACKETS]).status).toBe('complete')
  expect(transcript.named('REPAIR')).toHaveLength(1)
  await expectTranscript(transcript, 'xor-repair')
})

test.each([
  ['multicast', {}, ['multicast']],
  ['unicast', {attributes: {replication: 'unicast'}}, ['udp', 'udp']],
  ['mixed', {subscribers: ['a', 'b', ['c', {multicast: false, peers: ['198.18.0.1:7421']}]]}, ['multicast', 'udp']],
])('replication: %s', async (name, setup, ways) => {
  const {net, transcript} = recorded(setup)
  expect(net.publish(['m']).status).toBe('complete')
  expect(
    transcript
      .named('DATA')
      .map(({via}) => via)
      .sort(),
  ).toEqual(ways)
  await expectTranscript(transcript, `replication-${name}`)
})

test('a share completes without the silent one', async () => {
  const {net, transcript} = recorded()
  net.b.pause()
  expect(net.publish(['m'], {require: {percent: 50}})).toMatchObject({status: 'complete', delivered: ['a']})
  await expectTranscript(transcript, 'completion-share')
})

test('the silent one is chased, named, and later told of its gap', async () => {
  const {net, transcript} = recorded({attributes: {'ack-timeout': '400ms'}})
  const mend = net.links.addRule(({to, message}) => (to === net.b.host && message?.type.bulk ? 'drop' : undefined))
  expect(reasons(net.publish(['m']))).toEqual({b: 'timeout'})
  mend()
  net.until(() => net.b.log.gaps.length === 1)
  await expectTranscript(transcript, 'completion-timeout')
})

test('a failing handler', async () => {
  const {net, transcript} = recorded()
  net.b.habits.refuse = () => ({reason: 'handler-failed', exitCode: 1, stderrTail: ''})
  expect(reasons(net.publish(['m']))).toEqual({b: 'handler-failed'})
  await expectTranscript(transcript, 'handler-failed')
})

test('a leave in mid-message', async () => {
  const {net, transcript} = recorded({attributes: {rate: '100KB/s'}})
  const publisher = net.publisher().send(['x'.repeat(6000)])
  net.until(() => transcript.named('DATA').length === 2)
  let left = false
  net.b.act((now, role) => role.leave(now, () => (left = true)))
  net.world.runFor(20)
  expect(left).toBe(false)
  expect(publisher.send(['next']).finish()).toMatchObject({status: 'complete', delivered: ['a', 'b']})
  net.until(() => left)
  expect(net.b.texts).toHaveLength(1)
  await expectTranscript(transcript, 'leave-in-mid-message')
})

test('an eviction in mid-message', async () => {
  const {net, transcript} = recorded()
  net.b.pause()
  const publisher = net.publisher().send(['m'])
  net.world.runFor(10)
  net.evict('b')
  expect(reasons(publisher.finish())).toEqual({b: 'left'})
  await expectTranscript(transcript, 'eviction')
})

test('a restart in mid-file', async () => {
  const {net, transcript} = recorded()
  net.b.pause()
  const publisher = net.publisher().send([fileOf('release', noise(2000))])
  net.world.runFor(10)
  net.b.restart()
  expect(publisher.finish().status).toBe('complete')
  await expectTranscript(transcript, 'restart-in-mid-file')
})

test('unreliable delivery', async () => {
  const {net, transcript} = recorded()
  expect(net.publish([THREE_PACKETS], {unreliable: true}).status).toBe('sent')
  await expectTranscript(transcript, 'unreliable')
})

test('two processes publish to each other', async () => {
  const {net, transcript} = recorded({
    subscribers: [
      ['a', {topics: ['to-a']}],
      ['b', {topics: ['to-b']}],
    ],
  })
  const ping = net.publisher({from: net.a, topic: 'to-b'}).send(['ping'])
  const pong = net.publisher({from: net.b, topic: 'to-a'}).send(['pong'])
  expect([ping.finish().delivered, pong.finish().delivered]).toEqual([['b'], ['a']])
  expect([net.a.texts, net.b.texts]).toEqual([['pong'], ['ping']])
  await expectTranscript(transcript, 'each-other')
})

test('a higher priority goes first and gets more', async () => {
  const net = deliveryWorld({subscribers: [['a', {topics: [TOPIC, 'alerts']}]]})
  // A window this small has no blocks, so turns are by the packet.
  net.set({priority: '6', window: '16KiB'}, 'alerts')
  const [low, high] = [net.publisher({name: 'low'}), net.publisher({name: 'high', topic: 'alerts'})]
  net.world.runFor(100)
  const transcript = net.world.record()
  low.send(['x'.repeat(4000)])
  high.send(['x'.repeat(13_000)])
  expect([low.finish().status, high.finish().status]).toEqual(['complete', 'complete'])
  const {address} = net.broker.role.directory.attributes('alerts')
  expect(
    transcript
      .named('DATA')
      .map(({to}) => (to === address ? 'H' : 'l'))
      .join(''),
  ).toMatch(/^H{3,4}lH{4}lH+l$/)
  await expectTranscript(transcript, 'priorities')
})
