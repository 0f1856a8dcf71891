import {expect, test} from 'vitest'

import {followEvents} from '../../../src/core/client/follow-events.js'
import {readEvents} from '../../../src/core/client/read-events.js'
import {clientWorld} from './support.js'

const told = (events) => events.map(({type, member}) => `${type} ${member}`)

function warningsOf(net, query) {
  const warnings = []
  expect(net.run(readEvents, {...query, onWarning: (warning) => warnings.push(warning)})).toBeInstanceOf(Array)
  return warnings.map(({code, message}) => `${code}: ${message}`)
}

function follow({client}) {
  const heard = {events: [], sources: [], warnings: []}
  const query = {
    sinceMs: 0,
    onEvent: (event) => heard.events.push(event),
    onSource: (name) => heard.sources.push(name),
    onWarning: ({code}) => heard.warnings.push(code),
  }
  client.act((now) => followEvents(client.endpoint, now, query, (_, error) => expect.unreachable(error.message)))
  return heard
}

test('a period longer than the source has been there comes with a warning', () => {
  const net = clientWorld()
  net.agent('a')
  net.world.runFor(60_000)
  expect(warningsOf(net, {sinceMs: 3_600_000})).toEqual([
    'HISTORY_SHORT: Older events may be missing: a has been in the ring for only 1m02s.',
  ])
  expect(warningsOf(net, {sinceMs: 30_000})).toEqual([])
  expect(warningsOf(net, {})).toEqual([])
})

test('so does one longer than the broker has been the active one, and a missing broker', () => {
  const net = clientWorld()
  net.subscriber('a')
  const [first, standby] = [net.broker('first'), net.broker('standby')]
  net.world.runFor(60_000)
  first.crash()
  net.world.runFor(10_000)
  expect(warningsOf(net, {sinceMs: 30_000})).toEqual([
    expect.stringMatching(/^HISTORY_SHORT: Older topic events .* standby has been the active broker for only [89]/),
  ])
  standby.crash()
  net.world.runFor(5000)
  expect(warningsOf(net, {})).toEqual(['NO_BROKER: Topic events are left out: no broker is serving.'])
  expect(warningsOf(net, {types: ['failed']})).toEqual([])
})

test.each([
  ['crash', 'failed a'],
  ['pause', 'stalled a'],
])('a follower whose source suffers a %s moves on, and gives each event once', (fault, news) => {
  const net = clientWorld()
  const [a] = ['a', 'b', 'c'].map((name) => net.agent(name))
  const heard = follow(net)
  net.world.runFor(100)
  net.agent('d')
  net.world.runFor(100)
  a[fault]()
  net.world.runFor(7000)
  expect(heard.sources).toEqual(['a', 'b'])
  expect(told(heard.events).sort()).toEqual(['joined d', 'leader-changed b', news].sort())
  expect(heard.warnings).toEqual([])
})

test('a follower says when nobody answers, and that the next source cannot know what happened meanwhile', () => {
  const net = clientWorld()
  const a = net.agent('a')
  const heard = follow(net)
  net.world.runFor(1000)
  a.crash()
  net.world.runFor(10_000)
  net.agent('b')
  expect(heard.sources).toEqual(['a', null, 'b'])
  expect(heard.warnings).toEqual(['HISTORY_SHORT'])
})
