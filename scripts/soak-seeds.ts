import {availableParallelism} from 'node:os'
import {parseArgs} from 'node:util'

import ms from 'ms'

import {describeFailure, findSchedules, parseSeeds, runSchedules} from '../test/support/schedules.js'

const known = findSchedules()
const USAGE = `Usage: [SEEDS=1-10000] npm run soak:seeds -- [NAME...] [--for 20m] [--jobs 1]
Schedules: ${known.map(({name}) => name).join(', ')}`

function readOrder() {
  const {values, positionals: names} = parseArgs({
    options: {for: {type: 'string'}, jobs: {type: 'string', default: String(availableParallelism())}},
    allowPositionals: true,
  })
  const unknown = names.find((wanted) => !known.some(({name}) => name === wanted))
  if (unknown) throw new Error(`No schedule is called ${unknown}.`)
  const forMs = values.for === undefined ? Infinity : ms(values.for)
  if (!(forMs >= 1000)) throw new Error('--for needs a second or more, with its unit.')
  const jobs = Number(values.jobs)
  if (!Number.isInteger(jobs) || jobs < 1) throw new Error('--jobs needs a whole number from 1 up.')
  const range = parseSeeds(process.env.SEEDS)
  return {
    schedules: known.filter(({name}) => names.length === 0 || names.includes(name)),
    rangeFor: (seeds) => range ?? {first: 1, last: forMs === Infinity ? seeds : Infinity},
    forMs,
    jobs,
  }
}

let order
try {
  order = readOrder()
} catch (error) {
  console.error(`${error.message}\n${USAGE}`)
  process.exit(2)
}

const onFailure = (failure) => console.log(`${describeFailure(failure)}\n`)
const tallies = await runSchedules(order.schedules, {...order, onFailure})
for (const {name, first, last, ran, spentMs, failures} of tallies) {
  const done = ran === 0 ? 'no seed' : `seeds ${first}-${first + ran - 1}, ${Math.round(spentMs / ran)} ms each`
  const cutShort = last < Infinity && first + ran <= last ? ` (time ran out before ${last})` : ''
  const failed = failures.map(({seed}) => seed ?? 'rare paths').join(' ')
  console.log(`${name}: ${done}${cutShort}, ${failed ? `FAILED: ${failed}` : 'none failed'}`)
}
if (tallies.some(({failures}) => failures.length > 0)) process.exitCode = 1
