import {expect, test} from 'vitest'

import {LEAVE} from '../../../src/core/wire/messages/ring.js'
import {Fleet} from '../../../src/sim/fleet.js'
import {clearEvents, expectStory, leave, ringOf, settle} from './support.js'

/** A run with one of everything in it, and every message that was sent, with its sender as it was then. */
function eventfulRun(seed) {
  const net = ringOf('abcde', {seed, sealed: false})
  const {fleet, world, links, a, c, d, e} = net
  const transcript = world.record()
  const captured = []
  const runFor = (durationMs) => {
    world.runFor(durationMs)
    for (const {from, message} of transcript.entries.splice(0)) {
      const {endpoint, address} = net[from]
      captured.push({message, origin: {instance: endpoint.instance, address, adapter: 0, group: undefined}})
    }
  }
  const mend = links.partition([d.host, e.host])
  runFor(6000)
  mend()
  runFor(2000)
  c.restart({}, {downMs: 0, holdProclaimMs: 500})
  runFor(1000)
  a.restart()
  runFor(1000)
  leave(e)
  runFor(1000)
  c.restart()
  settle(fleet)
  clearEvents(fleet)
  return {...net, captured}
}

const deliver = (member, {message, origin}) => member.act((now) => member.endpoint.datagram(now, message, origin))

test('a whole run played again changes no view, even with no replay window in the way', () => {
  const {fleet, world, b, captured} = eventfulRun(1)
  const {stamp} = b.role.ring.store.view
  for (const packet of captured) {
    for (const member of fleet.running) if (member.endpoint.instance !== packet.origin.instance) deliver(member, packet)
    world.runFor(2)
  }
  world.runFor(10_000)
  expectStory(fleet.running, [])
  expect(fleet.running).toHaveLength(4)
  expect(b.role.ring.store.view.stamp).toEqual(stamp)
})

test('played to a member that has just started, it brings no ghost into the view', () => {
  const {captured} = eventfulRun(1)
  const fleet = new Fleet({seed: 2, sealed: false})
  const fresh = fleet.add('c')
  for (const packet of [...captured, ...captured, ...captured]) {
    deliver(fresh, packet)
    fleet.world.runFor(5)
  }
  expectStory([fresh], ['joined c'])
  expect(fresh.alive).toBe(true)
})

test.each([1, 2, 3, 4, 5])('seed %i: messages that are well formed but senseless never throw', (seed) => {
  const {fleet, world, captured} = eventfulRun(seed)
  const pick = (items) => items[Math.floor(world.random() * items.length)]
  const valuesByField = new Map()
  const collect = (value) => {
    if (typeof value !== 'object' || !value || value instanceof Uint8Array) return
    for (const [field, inner] of Object.entries(value)) {
      if (!Array.isArray(value)) valuesByField.set(field, [...(valuesByField.get(field) ?? []).slice(-200), inner])
      collect(inner)
    }
  }
  // Swaps in values that the same field had in other messages, live ones among them, so that most still decode.
  const scramble = (value, field) => {
    if (valuesByField.has(field) && world.random() < 0.1) return pick(valuesByField.get(field))
    if (typeof value !== 'object' || !value || value instanceof Uint8Array) return value
    if (Array.isArray(value)) return value.map((item) => scramble(item))
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, scramble(inner, key)]))
  }
  for (const {message} of captured) collect(message.body)
  const transcript = world.record()
  let delivered = 0
  for (let round = 0; round < 1500; round++) {
    if (round % 25 === 0) pick(fleet.members).restart()
    world.runFor(1)
    const live = transcript.entries.splice(0).slice(0, 20)
    for (const {message, from, to} of [...live, {...pick(captured), from: pick('abcde'), to: pick('abcde')}]) {
      collect(message.body)
      const [sender, receiver] = [from, to].map(
        (name) => fleet.members.find((member) => member.name === name) ?? pick(fleet.members),
      )
      const body = message.type.decode(Buffer.from(message.type.encode(scramble(message.body))))
      if (!body || sender === receiver) continue
      const origin = {instance: sender.endpoint.instance, address: sender.address, adapter: 0, group: undefined}
      deliver(receiver, {message: {type: message.type, body}, origin})
      delivered++
    }
  }
  expect(delivered).toBeGreaterThan(1500)
  expect(fleet.members.some((member) => member.counter('ringMessagesIgnored') > 0)).toBe(true)
})

test('a leader that is told that it has left, and to forget itself, keeps its own entry', () => {
  const {world, a} = ringOf('a')
  const origin = {instance: a.endpoint.instance, address: a.address, adapter: 0, group: undefined}
  a.act((now, {ring}) => ring.transport.receive(now, {type: LEAVE, body: {asks: false}}, origin))
  world.runFor(100)
  a.act((now, {ring}) => ring.leadership.forget(now, 'a'))
  world.runFor(1000)
  expect(a.role.ring.store.self).toMatchObject({name: 'a', state: 'left'})
})
