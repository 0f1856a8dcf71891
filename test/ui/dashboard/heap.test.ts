/** @module-tag long */
import {execFile} from 'node:child_process'
import {promisify} from 'node:util'

import {expect, test} from 'vitest'

test('the heap stays flat over 10,000 frames that all differ', async ({signal}) => {
  const args = ['--expose-gc', '--import', 'tsx', 'test/ui/dashboard/draw-frames.js', '10000', '60', '12']
  const heapMiB = JSON.parse((await promisify(execFile)(process.execPath, args, {signal})).stdout)
  expect(heapMiB).toHaveLength(10)
  expect(heapMiB.at(-1) - heapMiB[1]).toBeLessThan(0.5)
})
