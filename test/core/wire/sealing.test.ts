import {readFileSync} from 'node:fs'

import fc from 'fast-check'
import {expect, test} from 'vitest'

import {Counters} from '../../../src/core/counters.js'
import {DatagramGate} from '../../../src/core/wire/crypto/datagram-gate.js'
import {bodyBytesFor, HEADER_BYTES} from '../../../src/core/wire/crypto/envelope.js'
import {Keyring} from '../../../src/core/wire/crypto/keyring.js'
import {Opener} from '../../../src/core/wire/crypto/opener.js'
import {ReplayWindow} from '../../../src/core/wire/crypto/replay-window.js'
import {Sealer} from '../../../src/core/wire/crypto/sealer.js'
import {encodeFrame, FrameReader} from '../../../src/core/wire/frames.js'
import {LOCATE, REFUSED} from '../../../src/core/wire/messages/general.js'
import {World} from '../../../src/sim/world.js'

const key = (fill) => new Uint8Array(32).fill(fill)
const ring = (...fills) => new Keyring('default', fills.map(key))
const A = 'a'.repeat(32)
const TO = '198.18.0.2:7421'
const seeded = {seed: 1, numRuns: 300}

function receiver(keyring) {
  const heard = []
  const mismatches = []
  const gate = new DatagramGate(keyring, 'b'.repeat(32), new Counters())
  const target = {datagram: (_, {body}) => heard.push(body), mismatch: (_, {code}) => mismatches.push(code)}
  return {heard, mismatches, receive: (packet) => gate.receive(0, packet, {address: TO, adapter: 0}, target)}
}

const locate = (keyring) => new Sealer(keyring, A).seal(0, TO, LOCATE.code, LOCATE.encode({nonce: 7, anybody: true}))

test('what is sealed opens once, unchanged, and is not readable on the way', () => {
  const [sealer, opener] = [new Sealer(ring(1), A), new Opener(ring(1))]
  fc.assert(
    fc.property(fc.uint8Array({minLength: 8, maxLength: 1400, size: 'max'}), fc.nat(255), (body, code) => {
      const packet = sealer.seal(0, TO, code, body)
      expect(packet.includes(Buffer.from(body), HEADER_BYTES)).toBe(false)
      expect(opener.open(0, packet)).toEqual({instance: A, plaintext: Buffer.from([code, ...body])})
      expect(opener.open(0, packet)).toBe('replayed')
    }),
    seeded,
  )
})

test('no bit of a datagram can be flipped', () => {
  const packet = locate(ring(1))
  const opener = new Opener(ring(1))
  for (let bit = 0; bit < packet.length * 8; bit++) {
    const altered = Buffer.from(packet)
    altered[bit >> 3] ^= 1 << (bit & 7)
    expect(opener.open(0, altered)).toBeTypeOf('string')
  }
  expect(opener.open(0, packet)).toMatchObject({instance: A})
})

test('the largest body fills an IP packet of the MTU exactly', () => {
  const packet = new Sealer(ring(1), A).seal(0, TO, 1, new Uint8Array(bodyBytesFor(1200)))
  expect(packet.length + 28).toBe(1200)
})

test('no header, and so no nonce under a key, repeats through idle channels and key changes', () => {
  const step = fc.record({waitMs: fc.constantFrom(0, 70_000), port: fc.nat(3), fill: fc.nat(2)})
  fc.assert(
    fc.property(fc.array(step, {minLength: 30}), (steps) => {
      const keyring = ring(0)
      const sealer = new Sealer(keyring, A)
      let now = 0
      const headers = steps.map(({waitMs, port, fill}) => {
        keyring.replace([key(fill)])
        return sealer.seal((now += waitMs), `198.18.0.2:${port + 1}`, 1, key(0)).toString('hex', 0, HEADER_BYTES)
      })
      expect(new Set(headers).size).toBe(steps.length)
    }),
    seeded,
  )
})

test('the replay window admits a recent counter exactly once', () => {
  fc.assert(
    fc.property(
      fc.array(
        fc.oneof(
          fc.nat(12_000),
          fc.nat(3).map((n) => n * 4096),
        ),
        {minLength: 50},
      ),
      (counters) => {
        const window = new ReplayWindow()
        const admitted = new Set()
        for (const counter of counters) {
          const expected = !admitted.has(counter) && counter > Math.max(...admitted) - 4096
          expect(window.admit(counter)).toBe(expected)
          if (expected) admitted.add(counter)
        }
      },
    ),
    seeded,
  )
})

test('a dropped key stops working on a channel that is already open', () => {
  const keyring = ring(2, 1)
  const [sealer, opener] = [new Sealer(ring(1), A), new Opener(keyring)]
  expect(opener.open(0, sealer.seal(0, TO, 1, key(0)))).toMatchObject({instance: A})
  keyring.replace([key(2)])
  expect(opener.open(0, sealer.seal(0, TO, 1, key(0)))).toBe('wrongKey')
})

test('a wrong key is named at both ends, by a notice that is smaller and never answered', () => {
  const [member, client] = [receiver(ring(1)), receiver(ring(2))]
  const packet = locate(ring(2))
  const notice = member.receive(packet)
  expect(notice.length).toBeLessThan(packet.length)
  expect(client.receive(notice)).toBeUndefined()
  expect([member.mismatches, client.mismatches]).toEqual([['WRONG_KEY'], ['WRONG_KEY']])
})

test('a wrong wire version is named at both ends', () => {
  const [member, other] = [receiver(ring(1)), receiver(ring(1))]
  const notice = member.receive(Buffer.from([2, ...locate(ring(1)).subarray(1)]))
  notice[5] = 2 // As the later release would answer.
  other.receive(notice)
  expect([member.mismatches, other.mismatches]).toEqual([['WRONG_VERSION'], ['WRONG_VERSION']])
})

test('another cluster gets no reply, and a flood gets few', () => {
  const member = receiver(ring(1))
  expect(member.receive(locate(new Keyring('other', [key(1)])))).toBeUndefined()
  const stranger = locate(ring(2))
  expect(Array.from({length: 1000}, () => member.receive(stranger)).filter(Boolean)).toHaveLength(50)
  expect(member.heard).toEqual([])
})

test('a stranger leaves no state behind', () => {
  const opener = new Opener(ring(1))
  const forged = locate(ring(1))
  forged[forged.length - 1] ^= 1
  expect(opener.open(0, forged)).toBe('forged')
  expect(opener.channels.young.size).toBe(0)
})

test('frames come out whole however the stream is cut', () => {
  fc.assert(
    fc.property(fc.array(fc.string()), fc.integer({min: 1, max: 90}), (texts, chunkBytes) => {
      const bytes = Buffer.concat(texts.map((message) => encodeFrame(REFUSED, {code: 'X', message, suggestions: []})))
      const reader = new FrameReader()
      const read = []
      for (let at = 0; at < bytes.length; at += chunkBytes) {
        reader.push(bytes.subarray(at, at + chunkBytes))
        for (let frame; (frame = reader.next());) read.push(frame.body.message)
      }
      expect(read).toEqual(texts)
    }),
    seeded,
  )
})

test('a datagram of wire version 1 still opens', () => {
  const member = receiver(ring(1))
  member.receive(Buffer.from(readFileSync('test/fixtures/datagram-v1.hex', 'utf8').trim(), 'hex'))
  expect(member.heard).toEqual([{nonce: 7, anybody: true}])
})

test('a member warns of a wrong key and of a wrong version once a minute each', () => {
  const {endpoint, warnings} = new World({seed: 1}).spawn({name: 'a'}, () => {})
  for (const now of [0, 59_000, 60_000])
    for (const code of ['WRONG_VERSION', 'WRONG_KEY']) endpoint.mismatch(now, {code, message: String(now)})
  expect(warnings.map(({code, message}) => `${code} ${message}`)).toEqual([
    'WRONG_VERSION 0',
    'WRONG_KEY 0',
    'WRONG_VERSION 60000',
    'WRONG_KEY 60000',
  ])
})
