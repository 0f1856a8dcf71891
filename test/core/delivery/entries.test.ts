import fc from 'fast-check'
import {expect, test} from 'vitest'

import {encodeEntryHead, EntryAssembler, EVERYBODY, NOBODY} from '../../../src/core/delivery/entries.js'
import {noise} from './support.js'

const entries = fc.array(
  fc.record({kind: fc.constantFrom('chunk', 'messages'), bytes: fc.constantFrom(1, 100, 9000, 65_536)}),
  {minLength: 1},
)
const cuts = fc.array(
  fc.oneof(fc.integer({min: 1, max: 60}), fc.integer({min: 8990, max: 9070}), fc.constant(61_000)),
  {minLength: 1},
)

test('entries come out as they went in, wherever the stream is cut, and only chunks in pieces', () => {
  let pieces = 0
  fc.assert(
    fc.property(entries, cuts, (wanted, sizes) => {
      const sent = wanted.map(({kind, bytes}, sequence) => {
        const count = Number(kind === 'messages')
        return {
          kind,
          mark: 0,
          count,
          sequence,
          author: NOBODY,
          counter: 0,
          audience: EVERYBODY,
          body: noise(bytes, `${sequence}`),
        }
      })
      const stream = Buffer.concat(sent.flatMap((entry) => [encodeEntryHead(entry), entry.body]))
      const assembler = new EntryAssembler()
      const taken = sent.map(() => [])
      let parsed = true
      for (let at = 0, turn = 0; at < stream.length; turn++) {
        const payload = stream.subarray(at, (at += sizes[turn % sizes.length]))
        parsed &&= assembler.push(payload, ({sequence, body}) => taken[sequence].push(body))
      }
      expect([parsed, assembler.isMidEntry]).toEqual([true, false])
      for (const {kind, sequence, body} of sent) {
        expect(Buffer.concat(taken[sequence]).equals(body)).toBe(true)
        if (kind === 'messages') expect(taken[sequence]).toHaveLength(1)
        pieces += taken[sequence].length - 1
      }
    }),
    {seed: 1, numRuns: 100},
  )
  expect(pieces).toBeGreaterThan(0)
})
