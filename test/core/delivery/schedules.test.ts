// SEED=N replays one schedule; SEEDS=10000 runs that many, from FIRST_SEED.
import {expect, test} from 'vitest'

import {runSchedule} from './schedule.js'

const {SEED, SEEDS = SEED ? 1 : 200, FIRST_SEED = SEED ?? 1} = process.env
const PER_TEST = 20
const seeds = Array.from({length: Number(SEEDS)}, (_, index) => Number(FIRST_SEED) + index)
const RARE_PATHS = ['subscribersResumed', 'subscribersCutOff', 'deafSubscribers', 'repeatedMessages', 'gaps']
const reached = new Set()

test.each(seeds.filter((_, index) => index % PER_TEST === 0))('fault schedules from seed %i', (first) => {
  for (const seed of seeds.filter((other) => other >= first && other < first + PER_TEST)) {
    const members = Object.values(runSchedule(seed).members)
    for (const counter of RARE_PATHS) if (members.some((member) => member.counter(counter) > 0)) reached.add(counter)
  }
})

test.skipIf(seeds.length < 100)('the schedules reach the rare paths', () => {
  expect([...reached].sort()).toEqual(RARE_PATHS.toSorted())
})
