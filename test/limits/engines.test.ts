/** @module-tag slow */
import {expect, test} from 'vitest'

import {checkLimit, LIMITS} from '../../src/core/limits.js'
import {REGISTER} from '../../src/core/wire/messages/topics.js'
import {topicWorld} from '../support/topic-world.js'
import {ENGINE_CASES, joinAsNumber} from './engine-cases.js'
import {expectRefusal, testLimits, times} from './harness.js'

testLimits(ENGINE_CASES)

test('a view that outgrows a frame gets a warning, and the leader lives on', () => {
  const tags = Object.fromEntries(times(LIMITS.tags, (n) => [`k${n}`, 'x'.repeat(LIMITS.tagValueBytes)]))
  const {leader} = joinAsNumber(2 + LIMITS.frameBytes / (LIMITS.tags * LIMITS.tagValueBytes), tags)
  expectRefusal(leader.warnings[0], LIMITS.frameBytes)
  expect(leader.role.isLeader()).toBe(true)
})

test('a subscriber that a full broker turns away says why, and keeps trying', () => {
  const net = topicWorld()
  net.broker.endpoint.onStream(REGISTER, () => checkLimit('connections', Infinity, 'The number of streams', 'Wait.'))
  const subscriber = net.subscribe('a', {settleMs: 3000})
  expectRefusal(subscriber.warnings[0], LIMITS.connections)
  expect(subscriber.alive).toBe(true)
})
