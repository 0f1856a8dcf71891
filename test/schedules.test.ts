/** @module-tag slow */
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {describe, expect, onTestFinished, test} from 'vitest'

import {describeFailure, findSchedules, parseSeeds, runSchedules} from './support/schedules.js'

const range = parseSeeds(process.env.SEEDS)
const rangeFor = (seeds) => range ?? {first: 1, last: Math.ceil(seeds / 10)}

// `npm run soak:seeds` runs the rest. The runner has its own limit on the time of a seed.
test.each(findSchedules())('the first seeds of $name', {timeout: 0}, async (schedule) => {
  const [{ran, failures}] = await runSchedules([schedule], {rangeFor})
  expect(failures.map(describeFailure).join('\n\n')).toBe('')
  expect(ran).toBeGreaterThan(0)
})

describe('the runner', () => {
  async function tallyOf(source, options) {
    const folder = mkdtempSync(join(tmpdir(), 'muster-test-'))
    onTestFinished(() => rmSync(folder, {recursive: true}))
    writeFileSync(join(folder, 'sample.schedule.ts'), source)
    const [tally] = await runSchedules(findSchedules(folder), {rangeFor: (last) => ({first: 1, last}), ...options})
    return tally
  }

  test('names each seed that throws or ends its process, and goes on', async () => {
    const {ran, failures} = await tallyOf(`export const seeds = 5
      export function run(seed) {
        if (seed === 2) throw new Error('broken')
        if (seed === 4) process.exit(0)
      }`)
    expect(ran).toBe(5)
    expect(failures.map(describeFailure)).toEqual([
      expect.stringMatching(/SEEDS=2 npm run soak:seeds -- sample\nError: broken.*sample\.schedule\.ts:3/s),
      expect.stringMatching(/SEEDS=4 .*ended with 0/s),
    ])
  })

  test('names a seed that never ends', async () => {
    const {failures} = await tallyOf('export const seeds = 1, run = () => { for (;;); }', {patienceMs: 200})
    expect(failures).toMatchObject([{seed: 1, problem: 'It had not ended after 200 ms.'}])
  })

  test('names a rare path that no seed reached', async () => {
    const source = "export const seeds = 100, rarePaths = ['a', 'b'], run = (seed) => (seed === 100 ? ['a'] : [])"
    expect((await tallyOf(source, {jobs: 2})).failures).toMatchObject([{problem: 'no seed reached b'}])
  })

  test.each(['9-1', '1-', 'all'])('refuses SEEDS=%s, which would run nothing', (text) => {
    expect(() => parseSeeds(text)).toThrow('Give one seed or a range')
  })
})
