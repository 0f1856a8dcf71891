import {expect, test} from 'vitest'

import {run} from './ring.schedule.js'

// Seeds past the schedule's own count that reach a rare path.
test.each([
  [1788, 'a convicted member says goodbye'],
  [1876, 'a leader without multicast convicts all its followers'],
  [4150, 'twins supersede each other'],
  [4433, 'a newcomer falls silent during a roll call'],
])('seed %d: %s', (seed) => {
  expect(() => run(seed)).not.toThrow()
})
