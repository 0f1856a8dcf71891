// A sample never changes, since later releases must open what this one sent.
// ADD_SAMPLES=1 npx vitest run test/wire/fixture adds those of new types, and leaves the others alone.
import {readFileSync, writeFileSync} from 'node:fs'

import {expect, test} from 'vitest'

import {WIRE_VERSION} from '../../../src/core/wire/crypto/keyring.js'
import {decodeMessage} from '../../../src/core/wire/message.js'
import {seededRandom} from '../../../src/sim/clock.js'
import {wholeCluster} from '../../support/whole-cluster.js'
import {bytesOf, TYPES} from '../../support/wire-samples.js'

const FIXTURE = new URL(`../../fixtures/messages-v${WIRE_VERSION}.json`, import.meta.url)
const LONGEST_BYTES = 1000

/** A body as JSON can hold it. */
function plain(value) {
  if (value instanceof Uint8Array) return {hex: Buffer.from(value).toString('hex')}
  if (Array.isArray(value)) return value.map(plain)
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value)
  if (typeof value !== 'object' || value === null) return value
  const present = Object.entries(value).filter(([, field]) => field !== undefined)
  return Object.fromEntries(present.map(([key, field]) => [key, plain(field)]))
}

/** The fullest body that a cluster sent, if it sent any, and the fullest of some that are made up. */
function samplesOf(type, transcript) {
  const random = seededRandom(type.code)
  const sent = transcript.named(type.name).map(({message}) => Buffer.from(type.encode(message.body)))
  const madeUp = Array.from({length: 30}, () => Buffer.from(type.encode(type.decode(bytesOf(type, random)))))
  const fullest = (all) => all.filter(({length}) => length <= LONGEST_BYTES).sort((a, b) => b.length - a.length)[0]
  const bodies = [fullest(sent), fullest(madeUp)].filter(Boolean)
  return [...new Set(bodies.map((bytes) => bytes.toString('hex')))].map((hex) => ({
    code: type.code,
    name: type.name,
    hex,
    body: plain(type.decode(Buffer.from(hex, 'hex'))),
  }))
}

const samples = JSON.parse(readFileSync(FIXTURE, 'utf8'))
const lacking = () => TYPES.filter((type) => !samples.some(({code}) => code === type.code))

if (process.env.ADD_SAMPLES) {
  const {transcript} = wholeCluster(1)
  samples.push(...lacking().flatMap((type) => samplesOf(type, transcript)))
  const lines = samples.sort((a, b) => a.code - b.code).map((sample) => JSON.stringify(sample))
  writeFileSync(FIXTURE, `[\n${lines.join(',\n')}\n]\n`)
}

test('every type has a sample; ADD_SAMPLES=1 adds what is lacking', () => {
  expect(lacking().map(({name}) => name)).toEqual([])
})

test.each(samples)('$name opens as it always did', ({code, name, hex, body}) => {
  const message = decodeMessage(Buffer.concat([Buffer.of(code), Buffer.from(hex, 'hex')]))
  expect(message).toMatchObject({type: {name}})
  // A later release may add a field with a default.
  expect({body: plain(message.body)}).toMatchObject({body})
})

test.each(samples.filter(({code}) => !TYPES.find((type) => type.code === code)?.schema))(
  '$name, whose layout is fixed, is written as it always was',
  ({code, hex}) => {
    const type = TYPES.find((it) => it.code === code)
    expect(Buffer.from(type.encode(type.decode(Buffer.from(hex, 'hex')))).toString('hex')).toBe(hex)
  },
)
