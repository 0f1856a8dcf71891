import {
  describeHosts,
  hasHosts,
  type HostState,
  type HostStatus,
  unknownHost,
} from '../../core/client/verdicts/hosts.js'
import {byName} from '../../core/names.js'
import type {Snapshot} from '../../runtime/dashboard/snapshot.js'
import {byTrouble, notesOf, servicesOf} from '../format-status.js'
import {type Span, span, type Style} from './line.js'
import {coarseDuration, type Listed, NAME, notesOn, STATE, tagsOf} from './member-panes.js'
import type {Pane, PaneColumn} from './pane.js'

const LOOKS: Record<HostState, readonly [symbol: string, Style]> = {
  down: ['✗', 'red'],
  unhealthy: ['✗', 'red'],
  stalled: ['▲', 'yellow'],
  drained: ['○', 'dim'],
  healthy: ['●', 'green'],
}

const COLUMNS: readonly PaneColumn[] = [
  NAME,
  STATE,
  {title: 'SERVICES', cutTo: 24},
  {title: 'NOTES', cutTo: 18, keep: 6},
  {title: 'UPTIME', align: 'right', keep: 5},
  {title: 'ADDRESS', keep: 3},
  {title: 'TOPICS', cutTo: 16, keep: 2},
  {title: 'TAGS', cutTo: 16, keep: 1},
]

export function hostStateSpan(state: HostState): Span {
  const [symbol, style] = LOOKS[state]
  return span(`${symbol} ${state}`, style, style !== 'green' && style !== 'dim' && 'bold')
}

/** A cluster without hosts is shown as its members. */
export function showsHosts({memberList, inventory}: Snapshot): boolean {
  return memberList.value !== undefined && hasHosts(memberList.value, inventory?.value)
}

/** Those that `status` lists, and those that are expected and that nobody knows. */
export function hostsIn({memberList, inventory, missing}: Snapshot): HostStatus[] {
  const hosts = memberList.value ? describeHosts(memberList.value, inventory?.value) : []
  const known = new Set([...hosts.map(({name}) => name), ...(inventory?.value?.retired ?? [])])
  return [...hosts, ...missing.filter((name) => !known.has(name)).map(unknownHost)]
}

/** A long list is cut at its end, so what does not pass comes first. */
function servicesSpan(host: HostStatus): Span {
  const troubled = host.services.filter(({state, warning}) => state !== 'passing' || warning)
  const services = [...troubled, ...host.services.filter((service) => !troubled.includes(service))]
  const hasWarning = host.state === 'healthy' && troubled.length > 0
  return span(servicesOf({...host, services}), hasWarning ? 'yellow' : LOOKS[host.state][1])
}

export function hostsPane(snapshot: Snapshot): Pane {
  const {memberList, inventory} = snapshot
  const {members = [], departed = []} = memberList.value ?? {}
  const listed = new Map<string, Listed>([...departed, ...members].map((member) => [member.name, member]))
  const hosts = hostsIn(snapshot).sort((a, b) => byTrouble(a, b) || byName(a, b))
  const cellsOf = (host: HostStatus): Span[] => {
    const member = listed.get(host.name)
    const notes = [notesOf(host), member && notesOn(member, snapshot).join(', ')].filter(Boolean).join('; ')
    return [
      span(host.name),
      hostStateSpan(host.state),
      servicesSpan(host),
      span(notes, host.state === 'healthy' ? 'cyan' : LOOKS[host.state][1]),
      span(member && 'uptimeMs' in member ? coarseDuration(member.uptimeMs) : '-'),
      ...[member?.address ?? '', host.topics.join(', '), tagsOf(host).join(' ')].map((text) => span(text, 'dim')),
    ]
  }
  const count = (wanted: HostState): number => hosts.filter(({state}) => state === wanted).length
  const drained = count('drained')
  return {
    title: 'Hosts',
    note: `${count('healthy')} of ${hosts.length - drained} healthy${drained > 0 ? `, ${drained} drained` : ''}`,
    columns: COLUMNS,
    rows: hosts.map((host) => ({
      key: host.name,
      subject: {kind: 'member', name: host.name},
      words() {
        const {role = '', address = ''} = listed.get(host.name) ?? {}
        return [host.name, host.state, servicesOf(host), role, address, ...host.topics, ...tagsOf(host)]
      },
      cells: () => cellsOf(host),
    })),
    whenEmpty: 'No member has answered yet.',
    stale: Boolean(memberList.stale || inventory?.stale),
  }
}
