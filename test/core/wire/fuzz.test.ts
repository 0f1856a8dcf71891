// FUZZ_CASES=10000000 npx vitest run test/core/wire/fuzz is the long run.
/** @module-tag slow */
import {describe, expect, test} from 'vitest'

import {Counters} from '../../../src/core/counters.js'
import {DROP_COUNTERS} from '../../../src/core/wire/counters.js'
import {DatagramGate} from '../../../src/core/wire/crypto/datagram-gate.js'
import {Keyring} from '../../../src/core/wire/crypto/keyring.js'
import {Sealer} from '../../../src/core/wire/crypto/sealer.js'
import {encodeFrame, FrameReader} from '../../../src/core/wire/frames.js'
import {seededRandom} from '../../../src/sim/clock.js'
import {wholeCluster} from '../../support/whole-cluster.js'
import {corpusOf, damage, picker} from '../../support/wire-samples.js'

const CASES = Number(process.env.FUZZ_CASES ?? 60_000)
const FOREVER = {timeout: 0}
const keyring = new Keyring('default', [new Uint8Array(32)])

describe('the decoders', () => {
  const random = seededRandom(1)
  const pick = picker(random)
  const corpus = corpusOf(wholeCluster(1), random)
  const anyCase = () => {
    const {type, bodies} = pick(corpus)
    return {type, bytes: pick(bodies)}
  }

  test.each(corpus)('$type.name comes back as it was sent', ({type, bodies}) => {
    expect(bodies).not.toHaveLength(0)
    for (const bytes of bodies) {
      const body = type.decode(bytes)
      expect(body).toBeDefined()
      expect(type.decode(Buffer.from(type.encode(body)))).toEqual(body)
    }
  })

  test(
    'damaged datagrams, sealed under the right key or damaged after sealing, are each delivered or counted',
    FOREVER,
    () => {
      const counters = new Counters()
      const gate = new DatagramGate(keyring, 'b'.repeat(32), counters)
      const sealer = new Sealer(keyring, 'a'.repeat(32))
      const arrival = {address: '198.18.0.1:7421', adapter: 0}
      let delivered = 0
      const target = {datagram: () => delivered++, mismatch() {}}
      for (let n = 0; n < CASES; n++) {
        const {type, bytes} = anyCase()
        const seal = (body) => sealer.seal(0, arrival.address, random() < 0.05 ? random() * 256 : type.code, body)
        gate.receive(0, n % 4 === 0 ? damage(seal(bytes), random) : seal(damage(bytes, random)), arrival, target)
      }
      const drops = counters.of(DROP_COUNTERS)
      expect(Object.values(drops).reduce((sum, count) => sum + count, delivered)).toBe(CASES)
      for (const reason of ['malformed', 'unknownType', 'forged', 'wrongKey', 'wrongVersion', 'otherCluster']) {
        expect(drops[reason], reason).toBeGreaterThan(0)
      }
    },
  )

  test('a damaged frame gives a message, a verdict or a wait for more', FOREVER, () => {
    const outcomes = new Set()
    for (let n = 0; n < CASES / 4; n++) {
      const {type, bytes} = anyCase()
      const reader = new FrameReader()
      reader.push(damage(encodeFrame({...type, encode: () => bytes}), random))
      const outcome = reader.next()
      outcomes.add(typeof outcome === 'object' ? 'message' : outcome)
    }
    expect(outcomes).toEqual(new Set(['message', 'malformed', 'unknownType', undefined]))
  })
})
