import {expect, test} from 'vitest'

import {observe} from '../../../src/core/client/observe.js'
import {judgeHealth} from '../../../src/core/client/verdicts/health.js'
import {HostFleet, newService} from './support.js'

function webFleet() {
  const nginx = Object.fromEntries([1, 2, 3].map((number) => [`h${number}`, newService('nginx')]))
  const options = (number) => (number < 4 ? {tags: {role: 'web'}, services: [nginx[`h${number}`]]} : {})
  return {nginx, fleet: new HostFleet().start(4, options)}
}
const statesOf = ({hosts}) => Object.fromEntries(hosts.map(({name, state}) => [name, state]))

test('a failing service names its host, and concerns only a choice that includes it', () => {
  const {nginx, fleet} = webFleet()
  expect(fleet.status()).toMatchObject({status: 'ok', reasons: ['4 hosts healthy', '3 services passing']})
  nginx.h2.status = 'critical'
  fleet.world.runFor(2100)
  const all = fleet.status()
  expect(all).toMatchObject({status: 'warning', reasons: ['nginx failing on h2']})
  expect(all.hosts[1]).toMatchObject({state: 'unhealthy', services: [{state: 'failing', output: 'said critical'}]})
  expect(fleet.status({to: ['h2']}).status).toBe('critical')
  expect(fleet.status({tags: {role: 'web'}, except: ['h2']})).toMatchObject({status: 'ok', hosts: [{}, {}]})
})

test('a host that is away is down however it went, keeps its tags, and its services are unknown', () => {
  const {fleet} = webFleet()
  fleet.stop('h2')
  fleet.hosts.h3.crash()
  fleet.world.runFor(3000)
  const health = fleet.status({tags: {role: 'web'}})
  expect(health).toMatchObject({status: 'warning', reasons: ['h2 and h3 down']})
  expect(statesOf(health)).toEqual({h1: 'healthy', h2: 'down', h3: 'down'})
  expect(health.hosts[2].services).toMatchObject([{name: 'nginx', state: 'unknown'}])
})

test('a stalled host has no results', () => {
  const {fleet} = webFleet()
  fleet.hosts.h3.pause()
  fleet.world.runFor(4000)
  expect(fleet.status({to: ['h3']})).toMatchObject({
    status: 'critical',
    hosts: [{state: 'stalled', services: [{state: 'unknown'}]}],
  })
})

test('a drained host raises no alarm, and a retired one is gone', () => {
  const {nginx, fleet} = webFleet()
  nginx.h1.status = 'critical'
  for (const name of ['h2', 'h3']) fleet.hosts[name].crash()
  fleet.world.runFor(5000)
  const drain = {kind: 'drain', names: ['h[1-2]'], forMs: 60_000, reason: ''}
  expect(fleet.order(drain)).toEqual({hosts: ['h1', 'h2'], changed: ['h1', 'h2']})
  expect(fleet.order({kind: 'retire', names: ['h3']})).toEqual({hosts: ['h3'], changed: ['h3']})
  const health = fleet.status()
  expect(health).toMatchObject({status: 'ok', reasons: ['1 host healthy', '2 drained']})
  expect(statesOf(health)).toEqual({h1: 'drained', h2: 'drained', h4: 'healthy'})
  expect(fleet.order({kind: 'undrain', names: ['h*']}).changed).toEqual(['h1', 'h2'])
  expect(fleet.status().reasons).toEqual(['h2 down', 'nginx failing on h1'])
})

test('a name that nobody bears is missing, and choosing nobody is critical', () => {
  const {fleet} = webFleet()
  expect(fleet.status({to: ['h[4-5]']})).toMatchObject({status: 'warning', reasons: ['h5 missing']})
  expect(fleet.status({to: ['db-*']})).toMatchObject({status: 'critical', reasons: ['no host matches'], hosts: []})
})

test('an expected host counts whatever is chosen, and a standing list only among the chosen', () => {
  const {fleet} = webFleet()
  fleet.stop('h4')
  const tags = {role: 'web'}
  expect(fleet.status({tags, expect: ['h[1-5]']}).reasons).toEqual(['h4 down', 'h5 missing'])
  expect(fleet.status({to: ['h1'], expect: ['h[4-5]'], except: ['h4']}).reasons).toEqual(['h5 missing'])
  expect(fleet.status({tags, expectIfChosen: ['h[1-5]']}).status).toBe('ok')
  expect(fleet.status({to: ['h*'], expectIfChosen: ['h5', 'x']}).reasons).toEqual(['h4 down', 'h5 missing'])
})

test('a topic with no broker concerns the hosts that subscribe', () => {
  const fleet = new HostFleet().start(2, (number) => ({broker: false, topics: number === 1 ? ['t'] : []}))
  expect(fleet.status()).toMatchObject({status: 'warning', reasons: ['no broker']})
  expect(fleet.status({to: ['h2']}).status).toBe('ok')
})

test('a chosen host that did not answer as the broker is not called well', () => {
  const fleet = new HostFleet().start(3, () => ({topics: []}))
  const {name} = fleet.broker
  const seen = fleet.perform((endpoint, now, done) => observe(endpoint, now, done))
  const unanswered = {...seen, topics: {agoMs: 0, stale: 'refused'}}
  expect(judgeHealth(unanswered, {to: [name]})).toMatchObject({
    status: 'warning',
    reasons: [`no answer from the broker, ${name}`],
  })
  expect(judgeHealth(unanswered, {except: [name]}).status).toBe('ok')
})

test('a clean restart and a change of broker leave the answer as it was', () => {
  const {fleet} = webFleet()
  const before = fleet.status()
  const {name} = fleet.broker
  fleet.stop(name)
  fleet.hosts[name].restart()
  fleet.world.runFor(2000)
  expect(fleet.broker.name).not.toBe(name)
  expect(fleet.status()).toEqual(before)
})
