import {describe, expect, test} from 'vitest'

import {listMembers} from '../../../src/core/client/members.js'
import {confirmReceipt, probeOneMember, probeTopic} from '../../../src/core/client/probe.js'
import {monitoringStatus} from '../../../src/core/client/verdicts/members.js'
import {judgePoll} from '../../../src/core/client/verdicts/probe.js'
import {nameToTake} from '../../../src/core/membership/join/numbered-names.js'
import {ROSTER} from '../../../src/core/wire/messages/agent.js'
import {clientWorld, TOPIC} from './support.js'

const DEFAULT_NAME = {nameIsDefault: true}
const codes = ({warnings}) => warnings.map(({code}) => code)

describe('a numbered name', () => {
  test.each([
    ['has died', true],
    ['was never seen', false],
  ])('does not stand in for a host that %s', (_, wasThere) => {
    const net = clientWorld()
    net.broker('broker')
    net.subscriber('web', DEFAULT_NAME)
    if (wasThere) net.subscriber('web-2', DEFAULT_NAME).crash()
    net.world.runFor(5000)
    const clone = net.subscriber('web', DEFAULT_NAME)
    const query = {topic: TOPIC, expect: ['web', 'web-2']}
    expect([clone.endpoint.name, ...codes(clone)]).toEqual(['web~2', 'NAME_NUMBERED'])
    expect(net.run(listMembers, query)).toMatchObject({status: 'warning', missing: [{name: 'web-2'}]})
    expect(net.run(probeTopic, query)).toMatchObject({status: 'warning', missing: [{name: 'web-2'}]})
    expect(net.run(probeOneMember, {member: 'web-2'})).toMatchObject({status: 'critical', reason: 'absent'})
  })

  test('passes from a dead member only to its own host', () => {
    const net = clientWorld()
    const {hosts} = net.agent('web/news', DEFAULT_NAME)
    const add = (spec) => net.agent('web/news', {...DEFAULT_NAME, ...spec})
    const [sibling, clone] = [add({hosts}), add()]
    const names = (...members) => members.map(({endpoint}) => endpoint.name)
    expect(names(sibling, clone)).toEqual(['web/news-2', 'web/news~2'])
    expect(codes(sibling)).toEqual([])
    sibling.crash()
    clone.crash()
    net.world.runFor(5000)
    expect(names(add(), add({hosts: clone.hosts}), add({hosts}))).toEqual(['web/news~3', 'web/news~2', 'web/news-2'])
  })

  test('is marked even if a leader of release 0.1.0 offers it', () => {
    expect(nameToTake('web', 'web', 'web-2')).toBe('web~2')
    expect(nameToTake('web', 'web~2', 'web-2')).toBe('web~3')
  })
})

describe('a member that may be cut off from the rest', () => {
  test('is not well until one of its peers has answered', () => {
    const net = clientWorld()
    const hosts = [net.world.newHost()]
    net.world.dns.set('seed', hosts[0])
    const {address} = net.agent('a', {multicast: false, peers: ['seed:7421']})
    const client = net.newClient({multicast: false, peers: [address]})
    expect(net.health(client)).toMatchObject({status: 'warning', reasons: ['a has never had an answer from seed:7421']})
    expect(monitoringStatus(net.run(listMembers, {}, client), {})).toBe('warning')
    const seed = net.agent('seed', {multicast: false, hosts})
    expect(net.health(client)).toMatchObject({status: 'ok', reasons: ['2 members alive']})
    seed.act((now, role) => role.leave(now))
    net.world.runFor(2000)
    expect(net.health(client)).toMatchObject({status: 'ok', reasons: ['1 member alive']})
  })

  test('is well if it is its own only peer', () => {
    const net = clientWorld()
    const hosts = [net.world.newHost()]
    net.agent('seed', {hosts, peers: [`${hosts[0]}:7421`]})
    expect(net.health().status).toBe('ok')
  })

  test.each([1, 2])('is not well while it is one of %i with the wrong key, and nor are the rest', (count) => {
    const net = clientWorld()
    const keys = [new Uint8Array(32).fill(1)]
    for (const name of ['a', 'b']) net.agent(name)
    const strays = ['x', 'y'].slice(0, count).map((name) => net.agent(name, {keys}))
    net.world.runFor(count === 1 ? 0 : 2000)
    expect(net.health(net.newClient({keys}))).toMatchObject({
      status: 'warning',
      reasons: ['x hears a process with another key'],
    })
    net.world.runFor(2000)
    expect(net.health().status).toBe('warning')
    for (const stray of strays) stray.crash()
    net.world.runFor(6000)
    expect(net.health().status).toBe('ok')
  })

  test('is not suggested by one client with the wrong key', () => {
    const net = clientWorld()
    for (const name of ['a', 'b']) net.agent(name)
    expect(net.run(listMembers, {}, net.newClient({keys: [new Uint8Array(32).fill(1)]})).code).toBe('WRONG_KEY')
    expect(net.health().status).toBe('ok')
  })
})

test('an announcer that the ring does not know is not alive', () => {
  const net = clientWorld()
  const {endpoint, address} = net.agent('a')
  const heard = (name, instance) => ({name, instance, role: 'agent', address, uptimeMs: 1, agoMs: 1})
  const working = [heard('a', endpoint.instance), heard('a', 'e'.repeat(32)), heard('stranger', 'f'.repeat(32))]
  endpoint.onRequest(ROSTER, (_now, _question, reply) => reply({working, listening: []}))
  expect(net.run(listMembers, {list: 'working', expect: ['a', 'stranger'], min: 2})).toMatchObject({
    status: 'warning',
    members: [{state: 'alive'}, {state: 'unknown'}, {state: 'unknown'}],
    problems: ['missing: stranger', '1 alive, 2 needed'],
  })
})

test('enough answers do not make up for an expected name', () => {
  const responders = [{name: 'a', via: 'udp', rttMs: 1}]
  const missing = [{name: 'b', reason: 'left'}]
  const result = {quorum: 1, registered: 1, responders, missing, claims: 0, attempts: 1, elapsedMs: 1}
  expect(judgePoll(result, {topic: TOPIC, expect: ['b']}).status).toBe('warning')
})

test('with nothing sent, a frozen subscriber is not delivered', () => {
  const net = clientWorld()
  net.broker('broker')
  net.subscriber('a')
  net.subscriber('b').pause()
  const receipt = {
    topic: TOPIC,
    status: 'complete',
    messages: 0,
    required: 2,
    delivered: ['a', 'b'],
    missing: [],
    elapsedMs: 1,
  }
  expect(net.run(confirmReceipt, {receipt})).toMatchObject({
    status: 'partial',
    delivered: ['a'],
    missing: [{name: 'b', reason: 'timeout'}],
  })
})

test.each([
  [90_000, '90s'],
  [600_000, '10m'],
  [20_500, '20500ms'],
])('a crash loop names its period of %i ms exactly', (withinMs, text) => {
  const net = clientWorld()
  net.agent('a')
  net.agent('b').restart()
  net.world.runFor(2000)
  expect(net.run(listMembers, {maxRestarts: 0, withinMs}).problems).toEqual([`b restarted once in ${text}`])
})
