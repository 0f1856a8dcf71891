import {expect, test} from 'vitest'

import {HostFleet, newService} from './support.js'

function watch() {
  const service = newService('nginx')
  const fleet = new HostFleet().start(3, (number) => ({services: number === 3 ? [service] : []}))
  const seen = () => fleet.hosts.h1.role.membership.member('h3').host.services[0]
  const types = () => fleet.hosts.h1.events.filter((event) => event.service).map(({type}) => type)
  return {service, fleet, world: fleet.world, seen, types}
}

test.each([
  ['critical', 'failing', 'said critical'],
  ['hung', 'failing', 'timed out'],
  ['unknown', 'unknown', 'said unknown'],
])('a check that is %s shows as %s within failures × (interval + timeout)', (status, state, output) => {
  const {service, world, seen, types} = watch()
  expect(seen()).toMatchObject({state: 'passing', output: ''})
  service.status = status
  expect(world.runUntil(() => seen().state === state, 2 * (1000 + 2000) + 50)).toBe(true)
  expect(seen().output).toBe(output)
  service.status = 'ok'
  expect(world.runUntil(() => seen().state === 'passing', 3100)).toBe(true)
  expect(types()).toEqual(['service-failed', 'service-recovered'])
})

test('one failed check is not yet a failure, and exit 1 is a warning', () => {
  const {service, world, seen, types} = watch()
  service.status = 'critical'
  world.runFor(1000)
  service.status = 'warning'
  world.runFor(3000)
  expect(seen()).toMatchObject({state: 'passing', warning: true, output: 'said warning'})
  expect(types()).toEqual([])
})

test('a service that has never passed is never shown as passing', () => {
  const service = Object.assign(newService('nginx'), {status: 'hung'})
  const fleet = new HostFleet().start(1)
  fleet.add('web', {services: [service]})
  const states = new Set()
  fleet.world.runUntil(
    () => void states.add(fleet.hosts.h1.role.membership.member('web')?.host.services[0].state),
    8000,
  )
  expect([...states]).toEqual([undefined, 'starting', 'failing'])
})

test('each restart is one event, also two inside one interval', () => {
  const {service, fleet, world, seen, types} = watch()
  for (let restart = 0; restart < 2; restart++) {
    service.instance++
    fleet.hosts.h3.act((_now, {parts}) => parts.services.hint('nginx'))
    world.runFor(20)
  }
  world.runFor(5000)
  expect(types()).toEqual(['service-restarted', 'service-restarted'])
  expect(seen()).toMatchObject({state: 'passing', restarts: 2})
})

test('from its third restart in a minute a service fails, until it has stayed up for a minute', () => {
  const {service, world, seen} = watch()
  const restart = () => service.instance++
  for (let count = 0; count < 2; count++) {
    restart()
    world.runFor(15_000)
    expect(seen().state).toBe('passing')
  }
  for (const upMs of [5000, 55_000, 59_000]) {
    restart()
    world.runFor(1100)
    expect(world.runUntil(() => seen().state !== 'failing', upMs - 1100)).toBe(false)
  }
  expect(world.runUntil(() => seen().state === 'passing', 15_000)).toBe(true)
  expect(seen().restarts).toBe(5)
})

test('a flapping service soon stays failing, and costs no more views', () => {
  const {service, fleet, world, seen} = watch()
  const flap = (times) => {
    for (let turn = 0; turn < times; turn++) {
      service.status = turn % 2 === 0 ? 'critical' : 'ok'
      world.runFor(3000)
    }
  }
  const viewNumber = () => fleet.hosts.h1.role.membership.list(world.now).view.number
  flap(8)
  const before = viewNumber()
  flap(30)
  expect(viewNumber() - before).toBeLessThanOrEqual(2)
  expect(seen().state).toBe('failing')
  expect(world.runUntil(() => seen().state === 'passing', 31_000)).toBe(true)
})
