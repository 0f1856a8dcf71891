import fc from 'fast-check'
import {expect, test} from 'vitest'

import {chooseNames, expectedNames} from '../../src/core/name-lists.js'
import {expandRange, foldNames, joinNames, splitNames} from '../../src/core/name-ranges.js'

const NOBODY = new Set()

test.each([
  ['web[01-03,20]', 'web01 web02 web03 web20'],
  ['web[8-11]', 'web8 web9 web10 web11'],
  ['web[099-100]/app', 'web099/app web100/app'],
  ['r[1-2]n[1, 3]', 'r1n1 r1n3 r2n1 r2n3'],
  [' db , web[1,2],,web1 ', 'db web1 web2'],
])('%j means %s', (text, names) => {
  expect(expectedNames(splitNames(text), NOBODY)).toEqual(names.split(' '))
})

test.each(['web0{1..2}', 'web01;web02', '"web01"', "'web01'", '[web]', 'web[01:02]', 'web[1-2', 'web-*', 'hosts:'])(
  '%s is refused as an expected name, unless a member bears it',
  (entry) => {
    expect(() => expectedNames([entry], NOBODY)).toThrow(`${entry} looks like another tool's syntax`)
    expect(expectedNames([entry], new Set([entry]))).toEqual([entry])
  },
)

test.each([
  ['web[3-1]', /not a range/],
  ['web[1-010]', /not a range/],
  ['web[1-999999999999]', /the limit is 10000/],
  ['r[1-9999]n[1-9999]', /the limit is 10000/],
])('%s is refused', (entry, message) => {
  expect(() => expandRange(entry)).toThrow(message)
})

test('a pattern chooses among the known, and a name or range chooses whoever it names', () => {
  const known = new Set(['web-1', 'web-2/app', 'db1', 'db*', 'n[1-2]'])
  expect(chooseNames(['web-*', 'mail*', 'db[1-2]'], known)).toEqual(['web-1', 'web-2/app', 'db1', 'db2'])
  expect(chooseNames(['web-[2-3]/*'], known)).toEqual(['web-2/app'])
  expect(chooseNames(['db*', 'n[1-2]'], known)).toEqual(['db*', 'n[1-2]'])
  expect(() => chooseNames(['web-{1,2}*'], known)).toThrow(/another tool's syntax/)
})

test.each([
  ['web03 web01 web02 web20 db', 'db web[01-03,20]'],
  ['web9 web10 web11', 'web[9-11]'],
  ['web1/app2 web2/app2 web3/app2', 'web[1-3]/app2'],
  ['a1 b1', 'a1 b1'],
])('%s folds to %s', (names, folded) => {
  expect(foldNames(names.split(' '))).toEqual(folded.split(' '))
})

test('folding loses no name and invents none', () => {
  const lists = fc.uniqueArray(fc.stringMatching(/^[ab$][0-2]{0,3}(-[019]{1,2})?$/), {maxLength: 60, size: 'max'})
  fc.assert(
    fc.property(lists, (names) => {
      expect(splitNames(foldNames(names).join(',')).flatMap(expandRange).sort()).toEqual(names.toSorted())
    }),
    {seed: 1},
  )
})

test('a table folds only a long list', () => {
  const names = (count) => Array.from({length: count}, (_, index) => `web${index + 1}`)
  expect([joinNames(names(3)), joinNames(['db', ...names(12)])]).toEqual(['web1, web2, web3', 'db, web[1-12]'])
})
