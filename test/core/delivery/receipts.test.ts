import {describe, expect, test} from 'vitest'

import {PROBE} from '../../../src/core/wire/messages/liveness.js'
import {LIST_TOPICS} from '../../../src/core/wire/messages/topic-admin.js'
import {deliveryWorld, fileOf, noise, numbered, reasons, TOPIC} from './support.js'

const ABC = ['a', 'b', 'c']
const TEN = numbered(10, 's')
const MBIT_100 = 12_500_000

test('each that lacks a file is named, with its own reason', () => {
  const full = {reason: 'write-failed', error: 'no space left on device'}
  const broken = {reason: 'handler-failed', exitCode: 7, stderrTail: 'é'.repeat(2000) + 'the end'}
  const net = deliveryWorld({
    subscribers: [
      'good',
      'dead',
      ['full', {habits: {refuse: () => full}}],
      ['broken', {habits: {refuse: () => broken}}],
    ],
    loss: 0.1,
  })
  net.dead.crash()

  const receipt = net.publish([fileOf('release', noise(100_000))])

  expect(receipt).toMatchObject({status: 'partial', required: 4, delivered: ['good']})
  expect(receipt.missing).toEqual([
    {name: 'broken', reason: 'handler-failed', exitCode: 7, stderrTail: expect.stringMatching(/^é{400,}the end$/)},
    {name: 'dead', reason: 'failed'},
    {name: 'full', ...full},
  ])
  expect(reasons(net.publish(['later']))).toMatchObject({dead: 'absent'})
})

test('a topic with nobody on it is undelivered', () => {
  const net = deliveryWorld()
  expect(net.publish(['m'])).toMatchObject({status: 'undelivered', required: 1, delivered: [], missing: []})
  expect(net.publish([])).toMatchObject({status: 'undelivered', messages: 0})
})

test('each message has its own completion, also inside one batch', () => {
  const refuse = (text) => (text === 'm2' ? {reason: 'handler-failed', exitCode: 1, stderrTail: ''} : undefined)
  const net = deliveryWorld({subscribers: ['a', ['b', {habits: {refuse}}]]})
  const publisher = net.publisher().send(numbered(5))

  expect(reasons(publisher.finish())).toEqual({b: 'handler-failed'})
  expect(publisher.completions.map(({first, count, status, delivered}) => [first, count, status, delivered])).toEqual([
    [0, 2, 'complete', ['a', 'b']],
    [2, 1, 'partial', ['a']],
    [3, 2, 'complete', ['a', 'b']],
  ])
})

test('a share must have all of a publication, not just each message of it', () => {
  const refusing = (unwanted) => ({habits: {refuse: (text) => (text === unwanted ? {reason: 'left'} : undefined)}})
  const net = deliveryWorld({subscribers: [['a', refusing('m0')], ['b', refusing('m1')], 'c']})
  const publisher = net.publisher({require: {count: 2}}).send(numbered(2))
  expect(publisher.finish()).toMatchObject({status: 'partial', delivered: ['c']})
  expect(publisher.completions.map(({status}) => status)).toEqual(['complete', 'complete'])
})

describe('with one of ten frozen', () => {
  const frozenWorld = (attributes) => {
    const net = deliveryWorld({subscribers: TEN, attributes, sealed: false, bytesPerSecond: MBIT_100})
    const file = fileOf('release', noise(5_000_000))
    const healthyMs = net.publish([file]).elapsedMs
    net.s3.pause()
    return {net, file, healthyMs}
  }

  test('90% completes almost as fast as ever, and the straggler catches up when it wakes', () => {
    const {net, file, healthyMs} = frozenWorld()
    const receipt = net.publish([file], {require: {percent: 90}})
    expect(receipt).toMatchObject({status: 'complete', required: 9, missing: [{name: 's3', reason: 'pending'}]})
    expect(receipt.elapsedMs).toBeLessThan(1.2 * healthyMs)

    net.s3.resume()
    net.until(() => net.s3.texts.length === 2, 3000)
    expect(net.s3.log.gaps).toEqual([])
  })

  test('100% cuts it off after ack-timeout, names it, and tells it of the gap when it wakes', () => {
    const {net, file} = frozenWorld({'ack-timeout': '2s'})
    const receipt = net.publish([file])
    expect(receipt).toMatchObject({status: 'partial', missing: [{name: 's3', reason: 'timeout'}]})
    expect(receipt.delivered).toHaveLength(9)
    expect(net.publish(['meanwhile'])).toMatchObject({missing: [{name: 's3', reason: 'timeout'}]})

    net.s3.resume()
    net.world.runFor(500)
    expect(net.s3.log.gaps).toMatchObject([{from: 2, to: 3}])
    expect(net.publish(['afterwards']).status).toBe('complete')
  })

  test('a timeout shorter than ack-timeout still serves the other nine', () => {
    const {net, file} = frozenWorld()
    expect(reasons(net.publish([file], {timeoutMs: 2000}))).toEqual({s3: 'timeout'})
  })

  test('--expect makes it essential whatever the share', () => {
    const {net} = frozenWorld()
    const receipt = net.publish(['m'], {require: {count: 1}, expect: ['s3'], timeoutMs: 1000})
    expect(receipt).toMatchObject({status: 'partial', missing: [{name: 's3', reason: 'timeout'}]})
  })
})

test('a straggler is kept only up to the byte limit', () => {
  const net = deliveryWorld({subscribers: ['a', 'b'], sealed: false, delayMs: 0.1})
  net.b.pause()
  const publisher = net.publisher({require: {count: 1}}).send([fileOf('big', Buffer.alloc(70_000_000))])
  expect(reasons(publisher.finish())).toEqual({b: 'timeout'})
  expect(net.broker.warnings.at(-1).message).toMatch(/b is cut off.*too far behind/)
})

describe('a slow consumer', () => {
  test('holds the publisher back, and is waited for while it makes progress', () => {
    const net = deliveryWorld({subscribers: [['a', {habits: {delayMs: 100}}]], sealed: false})
    const publisher = net.publisher().send(numbered(300, 'm', 100_000))
    net.world.runFor(2000)
    expect(publisher.accepted).toBeLessThan(120)
    expect(net.a.texts.length).toBeLessThan(35)
    expect(publisher.finish().status).toBe('complete')
  })

  test.each([
    [true, 'complete'],
    [false, 'undelivered'],
  ])('that outlasts ack-timeout while working=%s makes the receipt %s', (working, status) => {
    const habits = {delayMs: 5000, working}
    const net = deliveryWorld({subscribers: [['a', {habits}]], attributes: {'ack-timeout': '1s'}})
    expect(net.publish(['m']).status).toBe(status)
    net.world.runFor(5000)
    expect(net.a.log.gaps).toEqual([])
  })

  test('that is cut off does not count as listening until it has caught up', () => {
    const net = deliveryWorld({
      subscribers: ['a', ['b', {habits: {delayMs: 10_000}}]],
      attributes: {'ack-timeout': '1s'},
    })
    const rollCall = () => net.ask(PROBE, {topic: TOPIC, quorum: null, atLeast: 1, rollCall: true, timeoutMs: 1000})
    const cutOff = () => net.ask(LIST_TOPICS, {}).topics[0].cutOff
    expect(reasons(net.publish(['m']))).toEqual({b: 'timeout'})
    expect([cutOff(), reasons(rollCall())]).toEqual([['b'], {b: 'timeout'}])
    net.world.runFor(10_000)
    expect([cutOff(), reasons(rollCall())]).toEqual([[], {}])
  })
})

test('with polls off, a topic is no longer called live once its subscriber stalls', () => {
  const net = deliveryWorld({subscribers: ['a']})
  const status = () => net.ask(LIST_TOPICS, {}).topics[0].status
  net.ask(PROBE, {topic: TOPIC, quorum: null, atLeast: 1, rollCall: false, timeoutMs: 2000})
  expect(status()).toBe('live')
  net.a.pause()
  net.world.runFor(4000)
  expect(status()).toBe('unknown')
})

describe('joining and leaving', () => {
  test('a late joiner starts at the next whole message', () => {
    const net = deliveryWorld({subscribers: ['a'], sealed: false, bytesPerSecond: 1_000_000})
    const publisher = net.publisher().send([fileOf('release', noise(2_000_000)), 'next'])
    net.world.runFor(100)
    const late = net.subscribe('late')
    expect(publisher.finish()).toMatchObject({status: 'complete', delivered: ['a', 'late']})
    expect([late.texts, late.log.gaps]).toEqual([['next'], []])
  })

  test('a leaver finishes what is in flight, and gets nothing new', () => {
    const net = deliveryWorld({subscribers: ABC, sealed: false, bytesPerSecond: 1_000_000})
    const publisher = net.publisher().send([fileOf('release', noise(2_000_000)), 'next'])
    net.world.runFor(100)
    let hadWhenGone
    net.b.act((now, role) => role.leave(now, () => (hadWhenGone = net.b.texts)))
    expect(publisher.finish()).toMatchObject({status: 'complete', delivered: ABC})
    expect([hadWhenGone, net.b.texts]).toEqual([['release'], ['release']])
  })

  test('evicting a frozen one frees the stream at once', () => {
    const net = deliveryWorld({subscribers: ABC, sealed: false})
    net.b.pause()
    const publisher = net.publisher().send([fileOf('release', noise(2_000_000))])
    net.world.runFor(200)
    net.evict('b')
    const receipt = publisher.finish()
    expect(reasons(receipt)).toEqual({b: 'left'})
    expect(receipt.elapsedMs).toBeLessThan(500)
  })

  test('--wait holds the message until the expected ones have come', () => {
    const net = deliveryWorld({subscribers: ['a']})
    const publisher = net
      .publisher({expect: ['b'], waitMs: 10_000})
      .send(['m'])
      .end()
    net.world.runFor(3000)
    expect(net.a.texts).toEqual([])
    net.subscribe('b')
    expect(publisher.finish(1000)).toMatchObject({status: 'complete', delivered: ['a', 'b']})
    expect(reasons(net.publish(['m'], {expect: ['z'], waitMs: 500}))).toEqual({z: 'absent'})
  })
})

describe('a publisher is told why it cannot begin or go on', () => {
  test('no broker', () => {
    const net = deliveryWorld()
    net.broker.crash()
    expect(net.publish(['m']).code).toBe('NO_BROKER')
  })

  test('not allowed', () => {
    const net = deliveryWorld({subscribers: ['a'], attributes: {'allow-publish': 'ci-*'}})
    expect(net.publish(['no'], {name: 'laptop'})).toBeInstanceOf(Error)
    expect(net.publish(['yes'], {name: 'ci-1'}).status).toBe('complete')
    expect(net.a.texts).toEqual(['yes'])
  })

  test('a file that is not the size that it claimed, of which nobody keeps a part', () => {
    const net = deliveryWorld({subscribers: ['a']})
    expect(net.publish([{...fileOf('log', noise(3_000_000)), bytes: 4_000_000}]).code).toBe('FILE_CHANGED')
    net.world.runFor(100)
    expect([net.a.texts, net.a.log.aborted]).toEqual([[], 1])
  })
})
