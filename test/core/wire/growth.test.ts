// What this release does with the words of a later one, and what it says to an earlier one.
import {expect, test} from 'vitest'

import packageJson from '../../../package.json'
import {firstEntry} from '../../../src/core/membership/view/first-entry.js'
import {LEVEL, lowestLevel, requireLevel, VERSION} from '../../../src/core/wire/levels.js'
import {EVENTS} from '../../../src/core/wire/messages/agent.js'
import {PROGRESS, PUBLISH_ACCEPTED} from '../../../src/core/wire/messages/publisher.js'
import {VIEW} from '../../../src/core/wire/messages/ring.js'
import {SHARE_SETTINGS} from '../../../src/core/wire/messages/topic-admin.js'
import {TOPIC_NEWS} from '../../../src/core/wire/messages/topics.js'
import {eventsFor, failureFor} from '../../../src/core/wire/older-peers.js'

const instance = 'a'.repeat(32)
const read = (type, body) => type.decode(Buffer.from(type.encode(body)))

const adapters = [{name: 'eth0', address: '198.18.0.1:7421'}]
const entry = firstEntry(
  0,
  {name: 'a', role: 'subscriber', instance, adapters, tags: {}, reborn: false},
  {topics: ['news'], keys: [], deaf: false},
)
const readEntries = (...entries) =>
  read(VIEW, {stamp: {leader: instance, number: 1}, broker: null, lineage: [], clockMs: 0, entries}).entries

test('the version on the wire is that of the package', () => {
  expect(VERSION).toBe(packageJson.version)
})

test('a refusal names those that are too old, and the release that they need', () => {
  const members = [1, 2, 1, 3].map((level, index) => ({name: `web-${index}`, level}))
  expect(() => requireLevel('--tag', 2, members)).toThrow(
    '--tag needs muster 0.2.0 or later, but web-0, web-2 run an older release.',
  )
  expect(() => requireLevel('--tag', 1, members)).not.toThrow()
  expect([lowestLevel(members), lowestLevel([{name: 'later', level: LEVEL + 1}])]).toEqual([1, LEVEL])
})

test('unknown fields of an entry, its metadata and its adapters are passed on', () => {
  const later = {
    ...entry,
    zone: 'east',
    bulletin: {...entry.bulletin, load: [1, {of: 2}]},
    adapters: [{...adapters[0], speed: 10}],
  }
  expect(readEntries(...readEntries(later))).toEqual([later])
})

test('unknown enum values keep the view, and an unknown state is not alive', () => {
  const later = {...entry, role: 'gateway', state: 'asleep', cause: 'fenced', detectedBy: 'gossip'}
  expect(readEntries(later)).toMatchObject([{role: 'agent', state: 'stalled', cause: 'unreachable'}])
})

test('an entry that cannot be read is listed as unreachable with its topics, and the others stay whole', () => {
  const later = {...entry, name: 'b', adapters: [{name: 'vsock', address: 'vsock:3'}]}
  expect(readEntries(later, entry)).toMatchObject([
    {name: 'b', role: 'subscriber', state: 'failed', cause: 'unreachable', bulletin: {topics: ['news']}},
    entry,
  ])
})

test('an unknown reason is still a failure', () => {
  const verdicts = [{name: 'a', from: 0, to: 1, lapse: {reason: 'over-quota'}}]
  expect(read(PROGRESS, {launched: 1, moving: true, verdicts}).verdicts[0].lapse).toEqual({
    reason: 'handler-failed',
    exitCode: null,
    stderrTail: 'over-quota',
  })
  const rollCall = {present: [], missing: [{name: 'a', reason: 'asleep'}], require: {percent: 100}}
  expect(read(PUBLISH_ACCEPTED, {reliable: true, rollCall})).toMatchObject({
    level: 1,
    rollCall: {missing: [{name: 'a', reason: 'absent'}]},
  })
})

test('a verdict that cannot be read at all fails its report, rather than pass for a delivery', () => {
  const verdicts = [{name: 'a', from: 0, to: 1, lapse: 7}]
  expect(read(PROGRESS, {launched: 1, moving: true, verdicts})).toBeUndefined()
})

test('unknown events and settings are left out, and unknown topic news keeps its number', () => {
  const event = {type: 'topic-left', id: 'f'.repeat(16), member: 'a', instance}
  const observed = {...event, topic: 'news', observer: 'b', wallMs: 0}
  const events = [{...observed, type: 'eclipsed'}, observed]
  expect(read(EVENTS, {events, fromActiveBroker: false}).events).toEqual([observed])

  const ban = {topic: 'news', kind: 'ban', key: 'a', value: 'banned', stamp: 1}
  expect(read(SHARE_SETTINGS.question, {settings: [{...ban, kind: 'quota'}, ban]}).settings).toEqual([ban])

  const news = read(TOPIC_NEWS, {topic: 'news', oldest: 0, first: 0, items: [{type: 'eclipsed'}, event]})
  expect(news.items).toEqual([{type: 'unknown'}, event])
})

test('level 1 is sent no new event type, and a new reason as an old one', () => {
  const events = [{type: 'eclipsed'}, {type: 'failed'}]
  expect([eventsFor(1, events), eventsFor(2, events)]).toEqual([[{type: 'failed'}], events])
  const failure = {reason: 'over-quota'}
  expect(failureFor(1, failure)).toMatchObject({reason: 'handler-failed', stderrTail: 'over-quota'})
  expect([failureFor(2, failure), failureFor(1, {reason: 'left'})]).toEqual([failure, {reason: 'left'}])
})
