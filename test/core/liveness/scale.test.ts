/** @module-tag slow */
import {expect, test} from 'vitest'

import {simulateProbe} from '../../../src/sim/probe-scenario.js'

const simulate = (scenario) => simulateProbe({quorum: 1, polls: 20, loss: 0, delayMs: 1, seed: 1, ...scenario})

test.each([
  [{quorum: 1}, 2],
  [{quorum: 1, loss: 0.05}, 5],
  [{quorum: 5}, 8],
])('10,000 subscribers with %o send a mean of at most %i responses', {tags: 'long'}, (scenario, most) => {
  const {meanResponses, falseIdle} = simulate({members: 10_000, ...scenario})
  expect(meanResponses).toBeGreaterThanOrEqual(scenario.quorum)
  expect(meanResponses).toBeLessThanOrEqual(most)
  expect(falseIdle).toBe(0)
})

test('one live subscriber with no kept connection is never called idle at 20% loss', () => {
  const {falseIdle, meanAttempts} = simulate({members: 2, alive: 1, loss: 0.2, polls: 1000})
  expect(falseIdle).toBe(0)
  expect(meanAttempts).toBeGreaterThan(1)
})

test('a false idle is counted when there is one', () => {
  expect(simulate({members: 2, loss: 1, polls: 3}).falseIdle).toBe(3)
})

test.each([true, false])('the one survivor of 2,000 is found, with multicast %s', (multicast) => {
  expect(simulate({members: 2000, alive: 1, polls: 5, multicast}).falseIdle).toBe(0)
})
