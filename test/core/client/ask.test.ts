import {expect, test} from 'vitest'

import {askBroker, askMemberList} from '../../../src/core/client/ask.js'
import {MusterError} from '../../../src/core/errors.js'
import {MEMBERS} from '../../../src/core/wire/messages/agent.js'
import {LIST_TOPICS} from '../../../src/core/wire/messages/topic-admin.js'
import {clientWorld} from './support.js'

const LIST = {type: LIST_TOPICS, question: {}}

/** It is found like any member, and then never answers. Returns the times at which it was asked. */
function mute(member, type) {
  const asked = []
  member.endpoint.onRequest(type, (now) => asked.push(now))
  return asked
}

test('a member that is found and then says nothing is passed over for another', () => {
  const net = clientWorld()
  const asked = mute(net.agent('a'), MEMBERS)
  net.agent('b')
  expect(net.run(askMemberList, null).from).toBe('b')
  expect(asked).toHaveLength(1)
})

test('three silent members are enough, and none is asked twice', () => {
  const net = clientWorld()
  const asked = ['a', 'b', 'c', 'd'].map((name) => mute(net.agent(name), MEMBERS))
  expect(net.run(askMemberList, null).code).toBe('NO_ANSWER')
  expect(asked.map(({length}) => length).sort()).toEqual([0, 1, 1, 1])
})

test('when the broker dies with the question, its standby answers', () => {
  const net = clientWorld()
  const first = net.broker('first')
  net.broker('standby')
  first.endpoint.onRequest(LIST_TOPICS, () => net.world.clock.after(0, () => first.pause(60_000)))
  net.world.clock.after(100, () => first.crash())
  expect(net.run(askBroker, LIST)).toMatchObject({broker: 'standby'})
})

test('a silent broker with no standby is named', () => {
  const net = clientWorld()
  const broker = net.broker('broker')
  mute(broker, LIST_TOPICS)
  expect(net.run(askBroker, LIST)).toMatchObject({
    code: 'NO_BROKER',
    message: `No broker answered: ${broker.address} did not answer in time.`,
  })
})

test.each([
  [500, {broker: 'broker'}],
  [Infinity, {code: 'NOT_SERVED'}],
])('a broker that needs %d ms to take over gives %o', (takeoverMs, expected) => {
  const net = clientWorld()
  const {endpoint} = net.broker('broker')
  const readyAtMs = net.world.now + takeoverMs
  endpoint.onRequest(LIST_TOPICS, (now, _, reply) =>
    reply(now < readyAtMs ? new MusterError('NOT_SERVED', 'Not yet.', []) : {broker: 'broker', topics: []}),
  )
  expect(net.run(askBroker, LIST)).toMatchObject(expected)
})

test('a client that finds nobody says which of its peers did not resolve', () => {
  const net = clientWorld({multicast: false, peers: ['typo:7421', 'seed:7421']})
  net.world.dns.set('seed', net.world.newHost())
  expect(net.run(askMemberList, null)).toMatchObject({
    code: 'NO_MEMBERS',
    message: expect.stringContaining('The peer typo did not resolve.'),
  })
})
