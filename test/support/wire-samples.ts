import {readdirSync} from 'node:fs'
import {basename} from 'node:path'

import * as v from 'valibot'

import {messageTypes} from '../../src/core/wire/message.js'

// esbuild, which bundles schedules, follows this import. Vite must not: it would cache the list of files.
for (const file of readdirSync('src/core/wire/messages'))
  await import(/* @vite-ignore */ `../../src/core/wire/messages/${basename(file, '.ts')}.ts`)

export const TYPES = messageTypes().sort((a, b) => a.code - b.code)

export const picker = (random) => (items) => items[Math.floor(random() * items.length)]

const NUMBERS = [0, 0, 1, 1, 2, 3, 7, 100, 1500, 0.5, 65_536, 2 ** 32, Number.MAX_SAFE_INTEGER]
const TEXTS = [
  '',
  'news',
  'a',
  'b',
  'broker',
  'eth0',
  'quorum',
  '2',
  '0123abcd',
  ...[16, 32, 40, 64].map((digits) => 'f'.repeat(digits)),
]
const ADDRESSES = ['198.18.0.1:7421', '198.18.0.3:7421', '198.18.9.9:1', '239.255.74.20:7420']

/** A body that has the schema's shape and means nothing. `texts` adds words from a live cluster, such as its instances. */
function sampleOf(schema, random, texts = []) {
  const pick = picker(random)
  const leaf = (from, candidates) => pick(candidates.filter((candidate) => v.is(from, candidate)))
  const some = (make) => Array.from({length: pick([0, 1, 1, 2, 3])}, make)
  const sample = (from) => {
    switch (from.type) {
      case 'object':
      case 'loose_object':
        return Object.fromEntries(Object.entries(from.entries).map(([key, entry]) => [key, sample(entry)]))
      case 'array':
        return some(() => sample(from.item))
      case 'tuple':
        return from.items.map(sample)
      case 'record':
        return Object.fromEntries(some(() => [sample(from.key), sample(from.value)]))
      case 'optional':
        return random() < 0.3 ? undefined : sample(from.wrapped)
      case 'nullable':
        return random() < 0.3 ? null : sample(from.wrapped)
      case 'union':
      case 'variant':
        return sample(pick(from.options))
      case 'picklist':
        return pick(from.options)
      case 'literal':
        return from.literal
      case 'boolean':
        return random() < 0.5
      case 'number':
        return leaf(from, NUMBERS)
      case 'string':
        return leaf(from, [...TEXTS, ...ADDRESSES, ...texts])
      case 'unknown':
        return pick([null, {}, 1, {tags: {}, topics: ['news'], services: ['a']}, {untilWallMs: 2 ** 50, reason: ''}])
      case 'instance':
        return Buffer.from(some(() => random() * 256))
      default:
        throw new Error(`No sample for a schema of type ${from.type}`)
    }
  }
  for (let attempt = 0; attempt < 200; attempt++) {
    const body = sample(schema)
    if (v.is(schema, body)) return body
  }
  throw new Error(`No valid sample for ${Object.keys(schema.entries ?? {})}`)
}

/** Valid bytes for any type. A hand-written codec has no schema, so those are found by trial. */
export function bytesOf(type, random, texts = []) {
  if (type.schema) return Buffer.from(type.encode(sampleOf(type.schema, random, texts)))
  const pick = picker(random)
  for (let attempt = 0; attempt < 100_000; attempt++) {
    const bytes = Buffer.from(Array.from({length: random() * 80}, () => pick([0, 0, 0, 0, 1, 2, 97])))
    if (type.decode(bytes) !== undefined) return bytes
  }
  throw new Error(`No valid sample for ${type.name}`)
}

/** Random bytes, or `bytes` cut short, lengthened or altered. */
export function damage(bytes, random) {
  const below = (limit) => Math.floor(random() * limit)
  const noise = (length) => Buffer.from(Array.from({length}, () => below(256)))
  const kind = below(8)
  if (kind === 0) return noise(below(120))
  if (kind === 1) return bytes.subarray(0, below(bytes.length))
  if (kind === 2) return Buffer.concat([bytes, noise(1 + below(8))])
  const altered = Buffer.from(bytes)
  for (let changes = 1 + below(3); changes > 0; changes--) {
    // Headers are where the lengths and numbers are.
    const at = below(random() < 0.5 ? Math.min(32, altered.length) : altered.length)
    altered[at] = [below(256), altered[at] ^ (1 << below(8)), 0, 255][below(4)]
  }
  return altered
}

/** Valid bodies of each type: those that the cluster sent, and made-up ones. */
export function corpusOf({transcript, members, publisher}, random) {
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
