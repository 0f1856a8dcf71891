import {expect, test} from 'vitest'

import {BoundedMap} from '../../../src/core/util/bounded-map.js'

test('a full map drops the entry written longest ago, and hands it over', () => {
  const evicted = []
  const map = new BoundedMap(2, (value) => evicted.push(value))
  map.set('a', 1).set('b', 2).set('a', 3)
  expect(evicted).toEqual([])
  map.get('b')
  map.set('c', 4)
  expect([...map]).toEqual([
    ['a', 3],
    ['c', 4],
  ])
  expect(evicted).toEqual([2])
})
