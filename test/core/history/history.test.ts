import {expect, test} from 'vitest'

import {followEvents} from '../../../src/core/client/follow-events.js'
import {readEvents} from '../../../src/core/client/read-events.js'
import {NO_PARTS} from '../../../src/core/roles/member.js'
import {simulatedMember} from '../../../src/sim/member.js'
import {HostFleet, newService} from '../hosts/support.js'

/** Three hosts that have been up for a minute. A period that begins at `sinceMs()` lies within their lives. */
function fleetOfThree() {
  const nginx = newService('nginx')
  const fleet = new HostFleet().start(3, (number) => ({services: number === 3 ? [nginx] : []}))
  const {world} = fleet
  world.runFor(30_000)
  const beganMs = world.clock.now
  world.runFor(30_000)
  const read = (query = {}) => {
    const warnings = []
    const onWarning = ({code, message}) => warnings.push(`${code}: ${message}`)
    const events = fleet.perform((endpoint, now, done) =>
      readEvents(endpoint, now, {sinceMs: world.clock.now - beganMs, ...query, onWarning}, done),
    )
    return {events, told: events.map(({type, member}) => `${type} ${member}`), warnings}
  }
  const flap = () => {
    for (const status of ['critical', 'ok']) {
      nginx.status = status
      world.runFor(20_000)
    }
  }
  const bounce = (name, meanwhile = () => world.runFor(5000)) => {
    fleet.stop(name)
    meanwhile()
    fleet.hosts[name].restart()
    world.runFor(5000)
  }
  return {fleet, world, read, flap, bounce}
}

const RING = ['joined', 'left', 'failed', 'restarted', 'service-failed', 'service-recovered']

test('after every host has restarted in turn, each event is there once, and nothing is said to be missing', () => {
  const {read, flap, bounce} = fleetOfThree()
  flap()
  bounce('h1', flap)
  bounce('h2', flap)
  bounce('h3')
  const flapped = ['service-failed h3', 'service-recovered h3']
  expect(read({types: RING})).toMatchObject({
    told: [
      ...flapped,
      ...['left h1', ...flapped, 'restarted h1'],
      ...['left h2', ...flapped, 'restarted h2'],
      ...['left h3', 'restarted h3'],
    ],
    warnings: [],
  })
  const {events, told, warnings} = read({sinceMs: undefined})
  expect(new Set(events.map(({id}) => id)).size).toBe(events.length)
  expect(told.filter((line) => line.startsWith('joined')).sort()).toEqual(['joined h1', 'joined h2', 'joined h3'])
  expect(warnings).toEqual([])
})

test('topic events come from every host that has been the broker', () => {
  const {fleet, read, bounce} = fleetOfThree()
  fleet.add('h4', {topics: ['late']})
  fleet.world.runFor(5000)
  bounce(fleet.broker.role.membership.activeBroker().name)
  const {events, warnings} = read({types: ['topic-joined'], member: 'h4'})
  expect([events.map(({topic}) => topic), warnings]).toEqual([['late'], []])
})

test('after a power cut the past is there, with a warning for the time that nobody witnessed', () => {
  const {fleet, world, read, flap} = fleetOfThree()
  flap()
  for (const host of fleet.running) host.crash()
  world.runFor(600_000)
  for (const host of Object.values(fleet.hosts)) host.restart()
  world.runFor(20_000)
  const {told, warnings} = read({types: ['service-failed']})
  expect(told).toEqual(['service-failed h3'])
  expect(warnings).toEqual([
    expect.stringMatching(/^HISTORY_SHORT: .* watching for the 10m0\ds that ended \d+.* ago\.$/),
  ])
  expect(read({sinceMs: 10_000}).warnings).toEqual([])
})

test('a period from before the first host is not passed off as calm, nor is one that the only host slept through', () => {
  const {read} = fleetOfThree()
  expect(read({sinceMs: 86_400_000, types: RING}).warnings).toEqual([expect.stringContaining('for the 23h58m')])

  const alone = new HostFleet().start(1)
  alone.hosts.h1.pause()
  alone.world.runFor(20_000)
  alone.hosts.h1.resume()
  alone.world.runFor(1000)
  const warnings = []
  const query = {sinceMs: 10_000, types: RING, onWarning: ({code}) => warnings.push(code)}
  alone.perform((endpoint, now, done) => readEvents(endpoint, now, query, done))
  expect(warnings).toEqual(['HISTORY_SHORT'])
})

test('drains are read and followed at a host, though an agent has been there longer', () => {
  const fleet = new HostFleet()
  fleet.world.spawn({name: 'elder'}, (start) => simulatedMember(start, {}, () => NO_PARTS))
  fleet.world.runFor(60_000)
  fleet.start(2).world.runFor(5000)
  const followed = []
  const query = {types: ['drained', 'undrained'], sinceMs: 30_000, onWarning: ({code}) => followed.push(code)}
  const onEvent = ({type}) => followed.push(type)
  fleet.client.act((now, endpoint) => followEvents(endpoint, now, {...query, onEvent}, () => expect.unreachable()))
  fleet.order({kind: 'drain', names: ['h2'], forMs: 3000, reason: ''})
  fleet.world.runFor(10_000)
  const read = fleet.perform((endpoint, now, done) => readEvents(endpoint, now, query, done))
  expect(read.map(({type}) => type)).toEqual(['drained', 'undrained'])
  expect(followed).toEqual(['drained', 'undrained'])
})
