import {expect, test} from 'vitest'

import {runFaultSchedule} from './fault-schedule.js'

// RING_SEEDS=1-10000 runs more, and RING_SEEDS=123 replays one.
const [first, last = first] = (process.env.RING_SEEDS ?? '1-300').split('-').map(Number)
const BATCH = 100
const batches = Array.from({length: Math.ceil((last - first + 1) / BATCH)}, (_, index) => first + index * BATCH)

test.each(batches)('random faults from seed %i: no run returns, no restart is told twice, and all agree', (from) => {
  const failures = []
  for (let seed = from; seed <= Math.min(last, from + BATCH - 1); seed++) {
    try {
      const {problem} = runFaultSchedule(seed)
      if (problem) failures.push(`RING_SEEDS=${seed}: ${problem}`)
    } catch (error) {
      throw new Error(`RING_SEEDS=${seed} threw`, {cause: error})
    }
  }
  expect(failures).toEqual([])
})
