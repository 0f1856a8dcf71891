// FUZZ_CASES=10000000 npx vitest run test/wire/fuzz is the long run. FUZZ_SEEDS=1-2000 is that of the running members.
import {describe, expect, test} from 'vitest'

import {Counters} from '../../../src/core/counters.js'
import {IGNORE} from '../../../src/core/node/endpoint.js'
import {DROP_COUNTERS} from '../../../src/core/wire/counters.js'
import {DatagramGate} from '../../../src/core/wire/crypto/datagram-gate.js'
import {Keyring} from '../../../src/core/wire/crypto/keyring.js'
import {Sealer} from '../../../src/core/wire/crypto/sealer.js'
import {encodeFrame, FrameReader} from '../../../src/core/wire/frames.js'
import {seededRandom} from '../../../src/sim/clock.js'
import {wholeCluster} from '../../support/whole-cluster.js'
import {bytesOf, damage, picker, TYPES} from '../../support/wire-samples.js'

const CASES = Number(process.env.FUZZ_CASES ?? 60_000)
const [FIRST_SEED, LAST_SEED = FIRST_SEED] = (process.env.FUZZ_SEEDS ?? '1-12').split('-').map(Number)
const FOREVER = {timeout: 0}
const keyring = new Keyring('default', [new Uint8Array(32)])

/** Valid bodies of each type: those that the cluster sent, and made-up ones. */
function corpusOf({transcript, members, publisher}, random) {
  const instances = [...members, publisher].map(({endpoint}) => endpoint.instance)
  return TYPES.map((type) => {
    const sent = transcript
      .named(type.name)
      .slice(-20)
      .map(({message}) => message.body)
    const madeUp = Array.from({length: 6}, () => bytesOf(type, random, instances))
    return {type, bodies: [...sent.map((body) => Buffer.from(type.encode(body))), ...madeUp]}
  })
}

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

// A key holder is trusted, so nonsense from one may well disturb the cluster. It must not throw or spin.
test('running members survive nonsense under the right key, in the names of their own peers', FOREVER, () => {
  const casesPerSeed = 1000
  for (let seed = FIRST_SEED; seed <= LAST_SEED; seed++) {
    const cluster = wholeCluster(seed)
    const {world, members, publisher, publish} = cluster
    const pick = picker(world.random)
    const corpus = corpusOf(cluster, world.random)
    const stranger = world.spawn({name: 'stranger', client: true}, () => {})
    const anyMessage = () => {
      const {type, bodies} = pick(corpus)
      const body = type.decode(world.random() < 0.5 ? pick(bodies) : damage(pick(bodies), world.random))
      return body === undefined ? anyMessage() : {type, body}
    }
    let last
    const feed = () => {
      const [to, from] = [pick(members), pick([...members, stranger])]
      last = anyMessage()
      if (world.random() < 0.7) {
        const origin = {instance: from.endpoint.instance, address: from.address, adapter: 0, group: undefined}
        to.run.input((now) => to.run.protocol.datagram(now, last, origin))
      } else {
        const stream = stranger.run.connect(to.address, IGNORE)
        for (const {type, body} of [last, anyMessage(), anyMessage()]) stream.send(type, body)
      }
      world.runFor(3)
    }
    try {
      for (let n = 0; n < casesPerSeed; n++) {
        if (n % 50 === 0 && publisher.alive) publish()
        feed()
      }
      world.runFor(15_000)
    } catch (cause) {
      throw new Error(`FUZZ_SEEDS=${seed} threw after ${last.type.name} ${JSON.stringify(last.body).slice(0, 500)}`, {
        cause,
      })
    }
    expect(members.some(({alive}) => alive)).toBe(true)
  }
})
