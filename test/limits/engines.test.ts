import {expect, test} from 'vitest'

import {LIMITS} from '../../src/core/limits.js'
import {ENGINE_CASES, joinAsNumber} from './engine-cases.js'
import {expectRefusal, testLimits, times} from './harness.js'

testLimits(ENGINE_CASES)

test('a view that outgrows a frame gets a warning, and the leader lives on', () => {
  const tags = Object.fromEntries(times(LIMITS.tags, (n) => [`k${n}`, 'x'.repeat(LIMITS.tagValueBytes)]))
  const {leader} = joinAsNumber(2 + LIMITS.frameBytes / (LIMITS.tags * LIMITS.tagValueBytes), tags)
  expectRefusal(leader.warnings[0], LIMITS.frameBytes)
  expect(leader.role.isLeader()).toBe(true)
})
