/** @module-tag slow */
import {expect, test} from 'vitest'

import {run} from './nonsense.schedule.js'

test('a delta that removes a name which no view lists harms nobody', () => {
  expect(() => run(101)).not.toThrow()
})
