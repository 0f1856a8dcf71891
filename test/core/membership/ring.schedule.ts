// A seeded run of random faults: safety is checked throughout, and agreement once the network is mended.
import {isDeepStrictEqual} from 'node:util'

import {VIEW} from '../../../src/core/wire/messages/ring.js'
import {Fleet} from '../../../src/sim/fleet.js'
import {GroundTruth} from './ground-truth.js'
import {leave} from './support.js'

export const seeds = 500

const FAULTS = 14
const AGREE_WITHIN_MS = 30_000
const QUIET_MS = 4000

function faultsFor(fleet, truth, adapters, spec) {
  const {world} = fleet
  const {links, random, clock, processor} = world
  const pick = (items) => items[Math.floor(random() * items.length)]
  const anybody = () => pick(fleet.members)
  const some = () => fleet.members.filter(() => random() < 0.4)
  const leader = () => fleet.running.find(({role}) => role.isLeader()) ?? anybody()
  const hostsOf = (members) => members.flatMap(({hosts}) => hosts)
  // From a millisecond to many seconds, so that faults end at every stage of their detection.
  const span = () => (random() < 0.5 ? 15_000 ** random() : 800 + 4000 * random())
  const lasting = (end, blocks = () => false) => {
    const forMs = span()
    truth.cut(blocks, forMs)
    clock.after(forMs, end)
  }
  const newHosts = () => adapters.map((network) => world.newHost(network))
  const crashForAWhile = (member) => {
    member.crash()
    lasting(() => member.alive || member.restart())
  }
  const pause = (member, forMs = span()) => {
    truth.paused(member, forMs)
    member.pause(forMs)
  }
  const move = (member, noticedAfterMs) => {
    const {hosts} = member
    truth.cut((from) => hosts.includes(from), Infinity)
    member.changeAddresses(newHosts(), noticedAfterMs)
  }
  const across = (hosts) => (from, to) => hosts.includes(from) !== hosts.includes(to)
  const partition = (hosts) => lasting(links.partition(hosts), across(hosts))
  const deafen = (hosts) => lasting(links.deafen(hosts, pick(['drop', 'reject'])), across(hosts))
  const cut = (match) => {
    const stopsUdp = (match.kind ?? 'udp') === 'udp'
    lasting(links.cut(match), (from, to) => stopsUdp && (match.from ?? from) === from && (match.to ?? to) === to)
  }
  const overload = () => {
    const programs = Array.from({length: Math.ceil(100 * random())}, () => processor.compute(Infinity))
    lasting(() => programs.forEach((end) => end()))
  }
  return [
    () => anybody().restart(),
    () => anybody().restart({}, {downMs: 0, holdProclaimMs: 1000}),
    () => anybody().restart({hosts: newHosts()}),
    () => move(anybody(), span()),
    () => some().forEach((member) => move(member, 1000 * random())),
    () => some().forEach((member) => member.restart()),
    () => anybody().crash(),
    () => some().forEach(crashForAWhile),
    () => pause(anybody()),
    () => pause(leader()),
    () => leader().restart(),
    () => leave(anybody()),
    () => partition(hostsOf(some())),
    () => partition(anybody().hosts),
    () => partition([pick(anybody().hosts)]),
    () => deafen(pick([leader(), anybody()]).hosts),
    () => deafen(hostsOf(some())),
    () => cut({from: anybody().host, to: anybody().host}),
    () => cut({[pick(['from', 'to'])]: anybody().host, kind: pick(['udp', 'multicast', 'tcp'])}),
    () => Object.assign(links.conditions, {loss: 0.4 * random(), duplication: 0.2 * random()}),
    () => lasting(links.addRule(({kind}) => (kind !== 'tcp' && random() < 0.1 ? 3000 * random() : undefined))),
    () => fleet.add(anybody().name, {hosts: newHosts(), ...spec()}),
    ...(processor ? [overload, overload] : []),
  ]
}

/** Replays each observer's events, and returns the first that cannot be true. */
function findUnsafeEvent(member) {
  let observer, current, superseded
  for (const event of member.events) {
    if (event.observerInstance !== observer) {
      observer = event.observerInstance
      current = new Map()
      superseded = new Set()
    }
    const {type, instance} = event
    const known = current.get(event.member)
    if (type === 'restarted' && known?.instance === instance) return `${describe(event)} twice`
    if (superseded.has(instance)) return `${describe(event)}, an instance that it knew to be superseded`
    if (type === 'restarted') {
      if (known && event.previousInstance !== known.instance && !superseded.has(event.previousInstance))
        return `${describe(event)} from a run that it had not seen`
      superseded.add(event.previousInstance).add(known?.instance)
    }
    if (type === 'joined' && known) return `${describe(event)}, a name that it knew`
    if (type === 'recovered' && known?.type === 'left') return `${describe(event)} after it had left`
    if (!type.startsWith('adapter') && type !== 'leader-changed') current.set(event.member, event)
  }
  return undefined
}

const describe = ({observer, type, member, instance, atMs}) =>
  `at ${Math.round(atMs)} ms ${observer} reported ${type} ${member} ${instance.slice(0, 8)}`

export function run(seed) {
  const fleet = new Fleet({seed, sealed: false, jitterMs: 3, processor: seed % 7 === 0 ? {cores: 1} : undefined})
  const {world} = fleet
  const truth = new GroundTruth(world)
  const multicast = seed % 4 !== 0
  const adapters = seed % 5 === 0 ? [0, 1] : [0]
  // Without multicast a member is found only through seeds, here by names that follow their hosts.
  const size = 3 + (seed % 6)
  const peers = multicast ? [] : Array.from({length: size}, (_, index) => `m${index}:7421`)
  const spec = () => ({multicast, peers, role: world.random() < 0.3 ? 'broker' : 'agent'})
  for (let index = 0; index < size; index++) {
    fleet.add(`m${index}`, {hosts: adapters.map((network) => world.newHost(network)), ...spec()})
  }
  const updateNames = () => fleet.running.forEach(({name, host}) => world.dns.set(name, host))
  const faults = faultsFor(fleet, truth, adapters, spec)
  for (let round = 0; round <= FAULTS; round++) {
    updateNames()
    world.runFor(5000 ** world.random() + (world.random() < 0.3 ? 2000 : 0))
    if (round < FAULTS) faults[Math.floor(world.random() * faults.length)]()
  }

  world.links.heal()
  world.runFor(15_000)
  const agreed = world.runUntil(
    () => (updateNames(), fleet.running.length === 0 || fleet.agree()),
    AGREE_WITHIN_MS,
    100,
  )
  const unrest = agreed ? findUnrest(fleet) : 'the views never agreed'
  const problem = fleet.members.map(findUnsafeEvent).find(Boolean) ?? unrest
  if (problem) throw new Error(problem)
  const falseAlarm = truth.findFalseAlarm(fleet.members.flatMap(({events}) => events))
  if (falseAlarm) throw new Error(`${describe(falseAlarm)}, although both were up, unpaused and connected`)
}

function findUnrest(fleet) {
  const {world} = fleet
  const agreedAtMs = world.now
  world.runFor(QUIET_MS)
  const late = fleet.members.flatMap(({events}) => events).find(({atMs}) => atMs > agreedAtMs)
  if (late) return `${describe(late)}, after all had agreed`
  const contents = fleet.running.map(({role}) =>
    VIEW.decode(Buffer.from(VIEW.encode(role.ring.store.view.snapshot(0)))),
  )
  if (contents.some((view) => !isDeepStrictEqual(view, contents[0]))) return 'two views have one stamp'
  const blind = fleet.running.find(
    ({role}) => !role.activeBroker() && role.members().some((peer) => peer.role === 'broker'),
  )
  return blind && `${blind.name} knows no active broker`
}
