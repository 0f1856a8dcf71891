// Hosts with services, through drains, retirements, partitions and power cuts.
import assert from 'node:assert/strict'

import {MusterError} from '../../../src/core/errors.js'
import {HostFleet, newService} from './support.js'

export const seeds = 100

/** Longer than the slowest detection: two hung checks, or a cable that is pulled. */
const DETECTION_MS = 8000
const MENDED_MS = 100_000

export function run(seed) {
  const fleet = new HostFleet({seed})
  const {world} = fleet
  const pick = (list) => list[Math.floor(world.random() * list.length)]
  const multicast = world.random() < 0.75
  const addresses = [world.newHost(), world.newHost(), world.newHost(), world.newHost(), world.newHost()]
  const peers = multicast ? [] : addresses.map((address) => `${address}:7421`)
  fleet.client.restart({multicast, peers})
  const hosts = addresses.map((address, index) =>
    fleet.add(`h${index}`, {hosts: [address], multicast, peers, services: [newService('app')]}),
  )
  world.runFor(5000)
  Object.assign(world.links.conditions, {loss: 0.05 * world.random(), jitterMs: 3})

  // The truth: since when each host has been in trouble, and what an operator may have excused.
  const troubledAtMs = new Map()
  const drainedUntilMs = new Map()
  const mayBeRetired = new Set()
  const surelyRetired = new Set()
  const serviceOf = (host) => host.config.services[0]
  const noteTruth = () => {
    for (const host of hosts) {
      const isWell = host.alive && serviceOf(host).status === 'ok' && serviceOf(host).instance
      if (isWell) troubledAtMs.delete(host)
      else if (!troubledAtMs.has(host)) troubledAtMs.set(host, world.now)
    }
  }
  const revive = (host) => {
    surelyRetired.delete(host)
    host.restart()
  }
  const judge = () => {
    const askedAtMs = world.now
    const health = fleet.status()
    for (const [host, sinceMs] of health.status === 'ok' ? troubledAtMs : []) {
      const isExcused = mayBeRetired.has(host) || (drainedUntilMs.get(host) ?? 0) > askedAtMs
      assert(isExcused || askedAtMs - sinceMs < DETECTION_MS, `ok, though ${host.name} is in trouble`)
    }
    return health
  }

  const faults = [
    (host) => host.crash(),
    (host) => host.alive && fleet.stop(host.name),
    revive,
    revive,
    (host) => (serviceOf(host).status = pick(['critical', 'hung', 'unknown'])),
    (host) => Object.assign(serviceOf(host), {status: 'ok', instance: world.now}),
    (host) => world.clock.after(20_000 * world.random(), world.links.partition([host.host, pick(hosts).host])),
    (host) => {
      const forMs = pick([5000, 30_000, 3_600_000])
      fleet.order({kind: 'drain', names: [host.name], forMs, reason: ''})
      drainedUntilMs.set(host, Math.max(drainedUntilMs.get(host) ?? 0, world.now + forMs))
    },
    (host) => fleet.order({kind: 'undrain', names: [host.name]}),
    (host) => {
      const answer = fleet.order({kind: 'retire', names: [host.name]})
      if (answer.code !== 'NOT_DEPARTED') mayBeRetired.add(host)
      if (!(answer instanceof MusterError) && answer.changed.length > 0 && !host.alive) surelyRetired.add(host)
    },
    () => {
      for (const host of hosts) host.crash()
      noteTruth()
      for (const host of hosts) if (world.random() < 0.7) revive(host)
    },
  ]
  for (let step = 0; step < 12; step++) {
    pick(faults)(pick(hosts))
    noteTruth()
    world.runFor(10_000 * world.random())
    judge()
  }

  world.links.heal()
  // One that stays away takes with it any order that only it has stored.
  const away = hosts.find((host) => !host.alive)
  for (const host of hosts) {
    Object.assign(serviceOf(host), {status: 'ok'})
    if (!host.alive && host !== away) revive(host)
  }
  noteTruth()
  world.runFor(MENDED_MS)

  const listings = fleet.running.map(({role}) => role.parts.inventory.list())
  for (const listing of listings) assert.deepEqual(listing, listings[0], 'all agree on the inventory')
  const listed = listings[0].hosts.map(({name}) => name)
  for (const host of hosts) {
    if (host !== away || !mayBeRetired.has(host)) assert(listed.includes(host.name), `${host.name} is in the inventory`)
    else if (surelyRetired.has(host)) assert(!listed.includes(host.name), `${host.name} stays retired`)
  }
  const brokers = fleet.broker.role.membership.members().filter(({role}) => role === 'broker')
  assert.equal(brokers.length, 2, 'an active broker and a standby')
  const counts = listings[0].hosts.some(({name, drain}) => name === away?.name && !drain)
  const {status, reasons} = judge()
  assert.equal(status === 'ok', !counts, `${status}: ${reasons}`)
}
