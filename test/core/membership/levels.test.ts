import {expect, test} from 'vitest'

import {isStripped} from '../../../src/core/membership/view/release.js'
import {View} from '../../../src/core/membership/view/view.js'
import {LEVEL} from '../../../src/core/wire/levels.js'
import {EVENTS, WATCH} from '../../../src/core/wire/messages/agent.js'
import {ringOf, settle} from './support.js'

/** Gives `member` its present view as a member of level 1 would have passed it on. */
function stripViewAt(member) {
  member.act((now, {ring: {store}}) => {
    const snapshot = store.view.snapshot(now)
    const entries = snapshot.entries.map((entry) => ({...entry, bulletin: {...entry.bulletin, version: undefined}}))
    const delta = {...snapshot, base: snapshot.stamp, entries, removed: []}
    expect(View.from(delta).alive.every(isStripped)).toBe(true)
    store.issue(now, delta)
  })
}

test.each(['a', 'c'])('a view that came to %s stripped keeps its levels, and is made whole again', (name) => {
  const ring = ringOf(['a', 'b', 'c', 'd'])
  const {fleet, world} = ring
  stripViewAt(ring[name])
  expect([ring[name].role.level(), ring[name].role.tooOld(LEVEL)]).toEqual([LEVEL, []])

  const isWhole = ({role}) => !role.ring.store.view.alive.some(isStripped)
  expect(world.runUntil(() => fleet.members.every(isWhole), 3000, 5)).toBe(true)
  settle(fleet)
  const {stamp} = ring.a.role.ring.store.view
  world.runFor(5000)
  expect(ring.a.role.ring.store.view.stamp).toEqual(stamp)
  expect(fleet.members.flatMap(({events}) => events)).toEqual([])
})

test('a follower of level 1 is sent no new type of event, from the history or later', () => {
  const {a} = ringOf(['a'])
  const emit = () => a.act((now) => a.endpoint.emit(now, {type: 'eclipsed', id: '1', member: 'a'}))
  emit()
  const typesSentTo = (level) => {
    const types = []
    const stream = {send: (type, {events}) => type === EVENTS && types.push(...events.map((event) => event.type)) >= 0}
    a.act((now) =>
      a.endpoint.accept(now, stream).message(now, {type: WATCH, body: {sinceMs: null, follow: true, level}}),
    )
    return types
  }
  const [old, today] = [typesSentTo(1), typesSentTo(2)]
  emit()
  expect([old, today]).toEqual([['joined'], ['joined', 'eclipsed', 'eclipsed']])
})
