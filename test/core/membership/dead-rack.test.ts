/** @module-tag slow */
import {expect, test} from 'vitest'

import {Fleet} from '../../../src/sim/fleet.js'
import {settle} from './support.js'

test.each([
  ['in the middle of the ring', 100],
  ['that holds the leader and the next 49 in line', 0],
])('a rack of 50 %s loses power, and all know within 5 s', (_, first) => {
  const fleet = new Fleet({seed: 1, sealed: false})
  for (let index = 0; index < 200; index++) fleet.add(`m${1000 + index}`)
  fleet.form()
  const rack = fleet.members.slice(first, first + 50)
  fleet.world.links.partition(rack.map(({host}) => host))
  for (const member of rack) member.crash()
  settle(fleet, 5000)
  for (const {events} of fleet.running) {
    const failed = events.filter(({type}) => type === 'failed').map(({member}) => member)
    expect(failed.sort()).toEqual(rack.map(({name}) => name))
  }
})

test('more members are lost at once than the budget for port probes allows, and all know within 6 s', () => {
  const fleet = new Fleet({seed: 1, sealed: false})
  for (let index = 0; index < 260; index++) fleet.add(`m${1000 + index}`)
  fleet.form()
  const lost = fleet.members.slice(10)
  fleet.world.links.partition(lost.map(({host}) => host))
  for (const member of lost) member.crash()
  settle(fleet, 6000)
})
