import fc from 'fast-check'
import {expect, test} from 'vitest'

import {LIMITS} from '../../../src/core/limits.js'
import {splitLines} from '../../../src/runtime/delivery/publisher/lines.js'

async function collect(blocks, lines = []) {
  for await (const batch of splitLines(blocks)) lines.push(...batch.map((line) => Buffer.from(line).toString('latin1')))
  return lines
}

test('CR, spaces and empty lines are payload, and a last line needs no LF', async () => {
  expect(await collect(['a\r\n\n  b \n\r', '\nlast'])).toEqual(['a\r', '', '  b ', '\r', 'last'])
  expect(await collect([])).toEqual([])
  expect(await collect(['\n'])).toEqual([''])
})

test('the lines do not depend on where the blocks are cut', () => {
  const block = fc.array(fc.constantFrom(0x0a, 0x0d, 0x00, 0x41, 0xff)).map((bytes) => Buffer.from(bytes))
  return fc.assert(
    fc.asyncProperty(fc.array(block), async (blocks) => {
      const expected = Buffer.concat(blocks).toString('latin1').split('\n')
      if (expected.at(-1) === '') expected.pop()
      expect(await collect(blocks)).toEqual(expected)
    }),
    {seed: 1, numRuns: 500},
  )
})

test('an endless line is refused as soon as it passes the limit, after the lines before it', async () => {
  const block = Buffer.alloc(65_536, 'x')
  let bytesRead = 0
  function* endless() {
    yield 'one\ntwo\n'
    for (;;) {
      bytesRead += block.length
      yield block
    }
  }
  const lines = []
  await expect(collect(endless(), lines)).rejects.toMatchObject({code: 'LIMIT_EXCEEDED', message: /^Line 3 /})
  expect(lines).toEqual(['one', 'two'])
  expect(bytesRead).toBe(LIMITS.messageBytes + block.length)
})
