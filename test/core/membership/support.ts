import assert from 'node:assert/strict'

import {Fleet} from '../../../src/sim/fleet.js'

/** Members that start one after another, so the first leads and the rest follow in that order. Events so far are cleared. */
export function ringOf(names, {spec = () => ({}), ...options} = {}) {
  const fleet = new Fleet({seed: 1, ...options})
  const byName = {}
  for (const name of names) {
    byName[name] = fleet.add(name, spec(name, fleet))
    settle(fleet)
  }
  fleet.world.runFor(1100)
  clearEvents(fleet)
  return {fleet, world: fleet.world, links: fleet.world.links, ...byName}
}

export function settle(fleet, withinMs = 10_000, members = undefined) {
  const agreed = fleet.world.runUntil(() => fleet.agree(members), withinMs, 5)
  assert.ok(agreed, `The views did not agree within ${withinMs} ms`)
}

export function clearEvents(fleet) {
  for (const member of fleet.members) member.events.length = 0
}

/** What a member reported, as `failed c crashed`. */
export function story(member) {
  return member.events.map((event) =>
    [event.type, event.member, event.cause ?? event.adapter ?? (event.quick ? 'quick' : undefined)]
      .filter(Boolean)
      .join(' '),
  )
}

export function expectStory(members, expected) {
  for (const member of members) assert.deepEqual({[member.name]: story(member)}, {[member.name]: expected})
}

export const warnings = (member) => member.warnings.map(({code}) => code)
export const leaders = (fleet) => fleet.running.filter(({role}) => role.isLeader()).map(({name}) => name)

export function leave(member) {
  const {run} = member
  member.act((now, role) => role.leave(now, () => run.world.clock.after(0, () => run.kill())))
}
