/** @module-tag slow */
import {expect, test} from 'vitest'

import {simulatePublish} from '../../../src/sim/publish-scenario.js'

const network = {delayMs: 1, bytesPerSecond: 12_500_000, seed: 1}

test('1,000 subscribers at 1% loss all complete, for a fraction of a repair a packet', () => {
  const figures = simulatePublish({members: 1000, messages: 400, messageBytes: 1000, loss: 0.01, ...network})
  expect(figures).toMatchObject({status: 'complete', complete: 1000, verified: 1000})
  expect(figures.repairPackets / figures.dataPackets).toBeLessThan(0.5)
})

test('64 subscribers at 5% loss, where nearly every packet is lost somewhere, need few repairs', () => {
  const figures = simulatePublish({members: 64, messages: 2000, messageBytes: 1000, loss: 0.05, ...network})
  expect(figures).toMatchObject({status: 'complete', verified: 64})
  expect(figures.repairPackets / figures.dataPackets).toBeLessThan(0.3)
})
