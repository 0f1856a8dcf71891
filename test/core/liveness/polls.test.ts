import {describe, expect, test} from 'vitest'

import {attachPublisher} from '../../../src/core/delivery/publisher/publisher.js'
import {LIMITS} from '../../../src/core/limits.js'
import {STATUS_REQUEST, STATUS_RESPONSE} from '../../../src/core/wire/messages/liveness.js'
import {eventsOf, expectTranscript, names, TOPIC, topicWorld} from '../../support/topic-world.js'

const FOUR = ['a', 'b', 'c', 'd']
const crowd = (size) => Array.from({length: size}, (_, n) => `s${n}`)

/** Probes, then lets every timer run out. */
function recordProbe(net, question) {
  const transcript = net.world.record()
  const result = net.probe(question)
  net.world.runFor(500)
  net.world.record()
  return {transcript, result}
}

describe('suppression', () => {
  test('those that hear the quorum claimed keep quiet', async () => {
    const net = topicWorld({subscribers: [...FOUR, 'e', 'f']})
    const {transcript, result} = recordProbe(net, {quorum: 2})
    expect(result).toMatchObject({quorum: 2, registered: 6, claims: 2, attempts: 1})
    expect([net.total('responsesSent'), net.total('responsesSuppressed')]).toEqual([2, 4])
    await expectTranscript(transcript, 'suppression')
  })

  test('a claim that overtakes its request still counts', () => {
    const net = topicWorld({subscribers: FOUR})
    const {d} = net.members
    net.world.links.addRule(({to, message}) => (to === d.host && message?.type === STATUS_REQUEST ? 200 : undefined))
    recordProbe(net)
    expect([net.total('responsesSent'), net.total('responsesSuppressed')]).toEqual([1, 3])
  })

  test('a duplicated claim is one claim, and one answer', () => {
    const net = topicWorld({subscribers: FOUR, sealed: false, duplication: 1})
    const {result} = recordProbe(net, {quorum: 3})
    expect(result.attempts).toBe(1)
    expect(new Set(names(result.responders)).size).toBe(3)
    expect(result.responders).toHaveLength(3)
  })

  test('the last survivor of a crowd is found in the first attempt', () => {
    const net = topicWorld({subscribers: crowd(60), sealed: false})
    for (const name of crowd(59)) net.members[name].crash()
    expect(net.probe()).toMatchObject({responders: [{name: 's59'}], attempts: 1})
  })
})

describe('the broker', () => {
  test('asks again after silence, and takes a claim for an answer', async () => {
    const net = topicWorld({subscribers: ['a', 'b']})
    net.members.a.pause()
    net.world.links.addRule(({message}) =>
      message?.type === STATUS_RESPONSE || (message?.type === STATUS_REQUEST && message.body.attempt === 1)
        ? 'drop'
        : undefined,
    )
    const {transcript, result} = recordProbe(net)
    expect(result).toMatchObject({responders: [{name: 'b'}], claims: 1, attempts: 2})
    expect(net.total('responsesReceived')).toBe(0)
    await expectTranscript(transcript, 'claims-and-asking-again')
  })

  test.each(['crash', 'pause'])('hears nobody in the very next poll after a %s of all', (fault) => {
    const net = topicWorld({subscribers: FOUR.map((name) => [name, {keepConnection: true}])})
    expect(net.probe().responders).not.toEqual([])
    for (const name of FOUR) net.members[name][fault]()
    expect(net.probe()).toMatchObject({responders: [], registered: 4, elapsedMs: expect.closeTo(2000)})
  })

  test('does not count an answer to an earlier poll', () => {
    const net = topicWorld({subscribers: ['a', 'b']})
    net.members.a.pause()
    net.world.links.addRule(({from, kind}) => (from === net.members.b.host && kind !== 'tcp' ? 1000 : undefined))
    expect(net.probe({timeoutMs: 400}).responders).toEqual([])
    net.members.b.crash()
    expect(net.probe().responders).toEqual([])
    expect(net.broker.counter('answersIgnored')).toBeGreaterThan(0)
  })

  test('answers at once when nobody is registered, or all have answered', () => {
    const net = topicWorld({subscribers: FOUR})
    expect(net.probe({topic: 'other'})).toMatchObject({registered: 0, attempts: 0, elapsedMs: 0})
    const short = net.probe({quorum: 9})
    expect(names(short.responders)).toEqual(FOUR)
    expect(short.elapsedMs).toBeLessThan(10)
  })

  test('reports each change between live and idle once, and a hasty probe changes nothing', () => {
    const net = topicWorld({subscribers: ['a', 'b'], attributes: {'poll-interval': '1s'}})
    const {a, b} = net.members
    a.pause(100)
    b.pause(100)
    expect(net.probe({timeoutMs: 20}).responders).toEqual([])
    net.world.runFor(3000)
    a.pause(6000)
    b.pause(6000)
    net.world.runFor(5000)
    expect(net.list()).toMatchObject([{status: 'idle', lastPoll: {responders: 0}}])
    net.world.runFor(10_000)
    const changes = ['topic-live broker', 'topic-idle broker', 'topic-live broker']
    expect(eventsOf(net.broker, 'topic-idle', 'topic-live').slice(-3)).toEqual(changes)
    expect(eventsOf(a, 'topic-idle', 'topic-live')).toEqual(changes)
  })

  test('takes up a new poll-interval at once', () => {
    const net = topicWorld({subscribers: FOUR, attributes: {'poll-interval': '1h'}})
    const before = net.broker.counter('polls')
    net.set({'poll-interval': '500ms'})
    net.world.runFor(4900)
    expect(net.broker.counter('polls') - before).toBe(10)
  })

  test('refuses a poll past the limit, and runs the one before it', () => {
    const net = topicWorld({subscribers: ['a']})
    const order = {topic: TOPIC, quorum: 1, atLeast: 0, rollCall: false, timeoutMs: 2000, piggybackWithinMs: 0}
    const results = []
    net.broker.act((now, {poller}) => {
      for (let n = 0; n <= LIMITS.concurrentPolls; n++) poller.poll(now, order, (_, result) => results.push(result))
    })
    net.world.runFor(100)
    expect(results.map((result) => result.code ?? result.responders.length)).toEqual([
      'LIMIT_EXCEEDED',
      ...Array(LIMITS.concurrentPolls).fill(1),
    ])
  })
})

describe('a roll call', () => {
  test('names everybody, and why each missing one is', () => {
    const net = topicWorld({subscribers: FOUR})
    net.view.depart('b', 'crashed')
    net.members.c.pause()
    net.members.d.crash()
    net.world.clock.after(500, () => net.view.depart('d', 'crashed'))
    expect(net.probe({rollCall: true})).toMatchObject({
      quorum: 4,
      responders: [{name: 'a'}],
      missing: [
        {name: 'b', reason: 'absent'},
        {name: 'c', reason: 'timeout'},
        {name: 'd', reason: 'failed'},
      ],
    })
  })

  test('is complete under heavy loss', () => {
    const net = topicWorld({subscribers: crowd(50), sealed: false})
    net.world.links.addRule(({kind}) => (kind !== 'tcp' && net.world.random() < 0.3 ? 'drop' : undefined))
    const {responders, missing, attempts} = net.probe({rollCall: true})
    expect([responders.length, missing]).toEqual([50, []])
    expect(attempts).toBeGreaterThan(1)
  })
})

describe('while publications flow', () => {
  /** One message every 20 ms, of which the first ten have gone out. */
  function publish(net, messages) {
    const publisher = net.world.spawn(
      {name: 'publisher', client: true, peers: [net.broker.address]},
      ({endpoint, now}) => attachPublisher(endpoint, now, {topic: TOPIC, listener: {finished() {}}}),
    )
    for (let n = 0; n < messages; n++) {
      net.world.clock.after(20 * n, () => publisher.act((now, role) => role.send(now, Buffer.from('hello'))))
    }
    net.world.runFor(190)
  }

  test('the request rides inside one', async () => {
    const net = topicWorld({subscribers: FOUR})
    publish(net, 14)
    const {transcript, result} = recordProbe(net)
    expect(result).toMatchObject({claims: 1, attempts: 1})
    expect([net.total('pollsPiggybacked'), net.total('pollRequests')]).toEqual([1, 0])
    await expectTranscript(transcript, 'piggybacking', [
      'PROBE',
      'DATA',
      'STATUS_REQUEST',
      'RESPONSE_CLAIM',
      'STATUS_RESPONSE',
      'PROBE_ANSWER',
    ])
  })

  test('the request goes alone if no more comes', () => {
    const net = topicWorld({subscribers: FOUR})
    publish(net, 10)
    expect(net.probe()).toMatchObject({claims: 1, attempts: 1})
    expect([net.total('pollsPiggybacked'), net.total('pollRequests')]).toEqual([0, 1])
  })

  test('periodic polls all ride, and the list shows the throughput', () => {
    const net = topicWorld({subscribers: FOUR})
    publish(net, 500)
    net.set({'poll-interval': '1s'})
    net.world.runFor(4500)
    expect([net.total('pollsPiggybacked'), net.total('pollRequests')]).toEqual([5, 0])
    expect(net.list()).toMatchObject([{status: 'live', bytesPerSecond: 250}])
  })
})

describe('kept connections', () => {
  const kept = ['a', ['b', {keepConnection: true}], ['c', {keepConnection: true}]]

  test('answer at once, with no timer and no claim', async () => {
    const net = topicWorld({subscribers: kept, attributes: {connected: 'at-once'}})
    const {transcript, result} = recordProbe(net)
    expect(result).toMatchObject({claims: 0, elapsedMs: 2})
    expect(transcript.named('STATUS_RESPONSE').map(({via}) => via)).toEqual(['tcp', 'tcp', 'tcp'])
    await expectTranscript(transcript, 'connected-at-once')
  })

  test('claim and answer on their timer', async () => {
    const net = topicWorld({subscribers: kept})
    const {transcript, result} = recordProbe(net)
    expect(result).toMatchObject({claims: 1, responders: [{via: 'tcp'}]})
    await expectTranscript(transcript, 'connected-on-timer')
  })

  test('a claimant that must answer by TCP opens a connection, and closes it', async () => {
    const net = topicWorld({subscribers: ['a', 'b'], attributes: {response: 'tcp'}})
    net.members.a.pause()
    const {transcript, result} = recordProbe(net)
    expect(result).toMatchObject({claims: 1, responders: [{name: 'b', via: 'tcp'}]})
    expect(net.members.b.run.streams.size).toBe(0)
    await expectTranscript(transcript, 'response-by-tcp')
  })

  test('only the primary and those that asked keep one', () => {
    const net = topicWorld({subscribers: ['a', 'b', ['c', {keepConnection: true}]]})
    expect(net.list()[0].subscribers.map(({connected}) => connected)).toEqual([true, false, true])
    expect(net.members.b.run.streams.size).toBe(0)
  })

  test('one that is silently dead does not make its subscriber missing', () => {
    const net = topicWorld({subscribers: ['a']})
    net.world.links.cut({from: net.members.a.host, kind: 'tcp'})
    expect(net.probe({rollCall: true}).responders).toMatchObject([{name: 'a', via: 'udp'}])
  })
})

describe('the primary', () => {
  test('is polled alone, with no multicast', async () => {
    const net = topicWorld({subscribers: FOUR, attributes: {poll: 'primary'}})
    const {transcript, result} = recordProbe(net)
    expect(result.responders).toMatchObject([{name: 'a', via: 'tcp'}])
    expect(transcript.entries.filter(({via}) => via !== 'tcp')).toEqual([])
    await expectTranscript(transcript, 'primary')
  })

  test('when frozen, is replaced by a responder within the same probe', async () => {
    const net = topicWorld({subscribers: ['a', 'b', 'c'], attributes: {poll: 'primary'}})
    net.members.a.pause(1500)
    const {transcript, result} = recordProbe(net)
    const [{name: heir}] = result.responders
    expect(heir).not.toBe('a')
    await expectTranscript(transcript, 'primary-replaced')

    net.world.runFor(5000)
    for (const member of Object.values(net.members))
      expect(eventsOf(member, 'primary-changed')).toEqual([`primary-changed ${heir}`])
    expect(names(net.list()[0].subscribers.filter(({connected}) => connected))).toEqual([heir])
    expect(net.probe()).toMatchObject({responders: [{name: heir, via: 'tcp'}], attempts: 1})
  })

  test('keeps its place when the quorum needs others too', () => {
    const net = topicWorld({subscribers: FOUR, attributes: {poll: 'primary', quorum: '3'}})
    expect(net.probe().responders.length).toBeGreaterThanOrEqual(3)
    expect(net.get().primary).toBe('a')
  })

  test('when gone, is followed by the longest registered', () => {
    const net = topicWorld({subscribers: FOUR})
    net.view.depart('a', 'crashed')
    net.view.depart('b', 'crashed')
    net.world.runFor(100)
    expect(eventsOf(net.broker, 'primary-changed')).toEqual(['primary-changed c'])
  })
})

test('a poll escalates to TCP when UDP brings nothing, and the next tries UDP again', async () => {
  const net = topicWorld({subscribers: ['a', 'b'], attributes: {'escalate-after': '250ms'}})
  net.members.a.pause()
  const mend = net.world.links.cut({to: net.broker.host, kind: 'udp'})
  const {transcript, result} = recordProbe(net)
  expect(result.responders).toMatchObject([{name: 'b', via: 'tcp'}])
  expect(net.broker.counter('pollEscalations')).toBe(1)
  await expectTranscript(transcript, 'escalation')
  mend()
  expect(net.probe().responders).toMatchObject([{name: 'b', via: 'udp'}])
})

describe('without multicast', () => {
  test('the sample grows until somebody answers', async () => {
    const net = topicWorld({subscribers: crowd(12), multicast: false})
    for (const name of crowd(11)) net.members[name].pause()
    // Whether or not it is drawn early, the survivor hears only the third attempt.
    net.world.links.addRule(({message}) => (message?.body.attempt < 3 ? 'drop' : undefined))
    const {transcript, result} = recordProbe(net)
    expect(names(result.responders)).toEqual(['s11'])
    const asked = (attempt) =>
      transcript.named('STATUS_REQUEST').filter(({message}) => message.body.attempt === attempt)
    expect([1, 2, 3].map((attempt) => asked(attempt).length)).toEqual([1, 4, 12])
    await expectTranscript(transcript, 'growing-sample')
  })

  test('a subscriber that has gone deaf to it is still found', () => {
    const net = topicWorld({subscribers: ['a', 'b']})
    net.members.a.pause()
    net.world.links.cut({kind: 'multicast'})
    expect(names(net.probe().responders)).toEqual(['b'])
  })

  test('a subscriber that runs without it is found among those that run with it', () => {
    const net = topicWorld({subscribers: ['a', ['b', {multicast: false}]]})
    expect(net.probe({quorum: 2})).toMatchObject({responders: [{name: 'a'}, {name: 'b'}], attempts: 1})
  })
})
