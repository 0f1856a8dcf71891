import {View} from '../../src/core/membership/view/view.js'
import {HostFleet, newService} from '../../test/core/hosts/support.js'
import type {Case} from '../support/case.js'

const IDLE_MS = 10_000
const FLAPPING_MS = 15_000
const FLAP_EVERY_MS = 2500

function fleetOf(count: number) {
  const fleet = new HostFleet()
  const services = Array.from({length: count}, () => newService('app'))
  const hosts = services.map((service, index) => fleet.add(`h${index}`, {services: [service], keepsDisk: false}))
  const entries = hosts.map(({role}, seniority) => ({...role.membership.ring.store.self, seniority}))
  const view = View.from({stamp: {leader: entries[0].instance, number: 1}, lineage: [], broker: null, entries})
  for (const host of hosts) host.act((now, {membership}) => membership.ring.store.startFrom(now, view))
  fleet.world.runFor(10_000)
  if (fleet.status().status !== 'ok') throw new Error(`${count} hosts are not well: ${fleet.status().reasons}`)
  return {fleet, hosts, services}
}

export default {
  title: '1,000 hosts, simulated',
  method:
    `Each host has one topic and one service, and they start in one ring. Idle packets are counted over ${IDLE_MS / 1000} s. ` +
    `Then 100 of the services fail and recover in turn, every ${FLAP_EVERY_MS} ms for ${FLAPPING_MS / 1000} s, at 1% loss. The time is virtual.`,
  hosts: 0,
  runs: 1,
  async run(_lab, report) {
    const idle = (label: string, {fleet, hosts}: ReturnType<typeof fleetOf>): number => {
      const sent = (): number => hosts.reduce((sum, host) => sum + host.counter('packetsSent'), 0)
      const before = sent()
      fleet.world.runFor(IDLE_MS)
      return report.record(label, 'packets/host/s', [(sent() - before) / hosts.length / (IDLE_MS / 1000)])
    }
    const large = fleetOf(1000)
    const growth = idle('idle at 1,000 hosts', large) / idle('idle at 10 hosts', fleetOf(10))
    report.target('difference in idle packets', 100 * Math.abs(growth - 1), '%', {atMost: 20})

    const {fleet, hosts, services} = large
    const {world} = fleet
    const viewNumber = (): number => hosts[0].role.membership.list(world.now).view.number
    const firstView = viewNumber()
    world.links.conditions.loss = 0.01
    for (const service of services.filter((_, index) => index % 10 === 0)) {
      const flap = (): void => {
        service.status = service.status === 'ok' ? 'critical' : 'ok'
        world.clock.after(FLAP_EVERY_MS, flap)
      }
      world.clock.after(FLAP_EVERY_MS * world.random(), flap)
    }
    world.runFor(FLAPPING_MS)
    const failing = new Set(fleet.eventsAt('h1', 'service-failed').map(({member}) => member))
    if (failing.size !== 100) throw new Error(`${failing.size} services were seen to fail.`)
    report.record('views while 100 services flap', 'views', [viewNumber() - firstView])
    const alarms = hosts.flatMap(({events}) => events.filter(({type}) => type === 'failed' || type === 'stalled'))
    report.target('false alarms', report.record('false alarms', 'events', [alarms.length]), 'events', {atMost: 0})
  },
} satisfies Case
