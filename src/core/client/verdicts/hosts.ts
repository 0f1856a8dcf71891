import {byName} from '../../names.js'
import type {MemberList} from '../../wire/messages/agent.js'
import type {InventoryListing, ServiceState} from '../../wire/messages/host-fields.js'

export type HostState = 'healthy' | 'unhealthy' | 'stalled' | 'down' | 'drained'

export interface ServiceStatus {
  readonly name: string
  readonly state: ServiceState
  /** It passes, but its check has exited 1. */
  readonly warning: boolean
  /** Since `serve` started on its host. */
  readonly restarts: number
  /** The end of what its check said, unless that was a plain pass. */
  readonly output: string
}

export interface HostStatus {
  readonly name: string
  readonly state: HostState
  readonly tags: Readonly<Record<string, string>>
  readonly topics: readonly string[]
  readonly services: readonly ServiceStatus[]
  readonly drain: {readonly remainingMs: number; readonly reason: string} | null
}

type Present = MemberList['members'][number]
type Departed = MemberList['departed'][number]
type Inventoried = InventoryListing['hosts'][number]

const STRIPPED = 'not known while a member of release 0.1.0 leads'

export function hasHosts({members, departed}: MemberList, inventory?: InventoryListing): boolean {
  return Boolean(inventory?.hosts.length) || [...members, ...departed].some(({host}) => host)
}

/** A name that was asked for, and that nobody bears. */
export function unknownHost(name: string): HostStatus {
  return {name, state: 'down', tags: {}, topics: [], services: [], drain: null}
}

/** Every host of the inventory, and every member that is there or has failed, by name. */
export function describeHosts({members, departed}: MemberList, inventory: InventoryListing | undefined): HostStatus[] {
  const retired = new Set(inventory?.retired)
  const stored = new Map(inventory?.hosts.map((host) => [host.name, host]))
  const present = new Map(members.map((member) => [member.name, member]))
  // A host that stopped cleanly is down too, also when nobody is left who keeps the inventory.
  const gone = new Map(
    departed
      .filter(({name, cause, host}) => (cause !== 'left' || host) && !retired.has(name))
      .map((member) => [member.name, member]),
  )
  return [...new Set([...stored.keys(), ...present.keys(), ...gone.keys()])]
    .map((name) => describeHost(name, present.get(name), gone.get(name), stored.get(name)))
    .sort(byName)
}

function describeHost(name: string, present?: Present, gone?: Departed, stored?: Inventoried): HostStatus {
  // A plain member that bears a host's name checks none of its services, and does not stand in for it.
  const running = stored && !present?.host ? undefined : present
  const isStripped = running?.host !== undefined && running.version === null
  const {tags, topics} = (isStripped && stored) || (running ?? stored ?? gone)!
  const names = stored?.services ?? (running ?? gone)?.host?.services.map((service) => service.name) ?? []
  // A result from a host that is not answering is not a result.
  const services =
    running?.state === 'alive' && !isStripped
      ? (running.host?.services ?? [])
      : names.map((service) => unknownService(service, isStripped ? STRIPPED : ''))
  const isWell = !(isStripped && !stored) && services.every(({state}) => state === 'passing')
  const ownState = !running ? 'down' : running.state === 'stalled' ? 'stalled' : isWell ? 'healthy' : 'unhealthy'
  const drain = stored?.drain ?? null
  return {name, state: drain ? 'drained' : ownState, tags, topics, services, drain}
}

function unknownService(name: string, output: string): ServiceStatus {
  return {name, state: 'unknown', warning: false, restarts: 0, output}
}
