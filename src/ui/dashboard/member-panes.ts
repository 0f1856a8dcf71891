import {restartedRecently} from '../../core/client/verdicts/problems.js'
import {byName} from '../../core/names.js'
import type {MemberList, RosterLists} from '../../core/wire/messages/agent.js'
import type {Snapshot} from '../../runtime/dashboard/snapshot.js'
import {shortInstance} from '../format-event.js'
import {formatDuration} from '../text.js'
import {type Span, span, type Style} from './line.js'
import type {Pane, PaneColumn, Row} from './pane.js'

export type Listed = MemberList['members'][number] | MemberList['departed'][number]

export const NAME: PaneColumn = {title: 'NAME', cutTo: 18}
export const STATE: PaneColumn = {title: 'STATE', minWidth: 11}

/** Worst first. */
const CONDITIONS = {
  failed: ['✗', 'red'],
  missing: ['✗', 'red'],
  stalled: ['▲', 'yellow'],
  restarted: ['↻', 'magenta'],
  degraded: ['▲', 'yellow'],
  alive: ['●', 'green'],
  left: ['○', 'dim'],
} as const satisfies Record<string, readonly [string, Style]>
type Condition = keyof typeof CONDITIONS
const RANKS = Object.keys(CONDITIONS)

export function conditionOf(member: Listed): Condition {
  if ('cause' in member) return member.cause === 'left' ? 'left' : 'failed'
  if (member.state === 'stalled') return 'stalled'
  if (restartedRecently(member)) return 'restarted'
  return member.adapters.every(({up}) => up) ? 'alive' : 'degraded'
}

export function conditionSpan(condition: Condition): Span {
  const [symbol, style] = CONDITIONS[condition]
  return span(`${symbol} ${condition}`, style, style !== 'green' && style !== 'dim' && 'bold')
}

/** Whole seconds, so that a column of them does not shimmer. */
export function coarseDuration(ms: number): string {
  return ms < 1000 ? '0s' : formatDuration(ms - (ms % 1000))
}

export function notesOn(member: Listed, {memberList, topics}: Snapshot): string[] {
  if ('cause' in member) return [`${member.cause} ${coarseDuration(member.agoMs)} ago`]
  const primaryOf = (topics.value ?? []).filter(({primary}) => primary === member.name).map(({topic}) => topic)
  return [
    ...member.adapters.filter(({up}) => !up).map(({name}) => `${name} down`),
    ...(member.name === memberList.value?.leader ? ['leader'] : []),
    ...(member.role === 'broker' ? [member.name === memberList.value?.broker ? 'active' : 'standby'] : []),
    ...(primaryOf.length > 0 ? [`primary of ${primaryOf.join(', ')}`] : []),
  ]
}

export function tagsOf({tags}: Pick<Listed, 'tags'>): string[] {
  return Object.entries(tags).map(([key, value]) => `${key}=${value}`)
}

function memberRow(name: string, words: Row['words'], cells: Row['cells']): Row {
  return {key: name, subject: {kind: 'member', name}, words: () => [name, ...words()], cells}
}

function wordsOf(member: Listed): string[] {
  return [conditionOf(member), member.role, member.address, ...member.topics, ...tagsOf(member)]
}

export function membersPane(snapshot: Snapshot): Pane {
  const {members = [], departed = []} = snapshot.memberList.value ?? {}
  const columns: PaneColumn[] = [
    NAME,
    STATE,
    {title: 'ROLE', keep: 5},
    {title: 'UPTIME', align: 'right', keep: 7},
    {title: 'RESTARTS', align: 'right', keep: 8},
    {title: 'NOTES', cutTo: 18, keep: 6},
    {title: 'ADDRESS', keep: 4},
    {title: 'TOPICS', cutTo: 16, keep: 3},
    {title: 'INSTANCE', keep: 1},
    {title: 'TAGS', cutTo: 16, keep: 2},
  ]
  const cellsOf = (member: Listed): Span[] => [
    span(member.name),
    conditionSpan(conditionOf(member)),
    span(member.role),
    span('uptimeMs' in member ? coarseDuration(member.uptimeMs) : '-'),
    span(member.restarts, member.restarts === 0 && 'dim', restartedRecently(member) && 'magenta'),
    span(notesOn(member, snapshot).join(', '), 'cause' in member ? CONDITIONS[conditionOf(member)][1] : 'cyan'),
    ...[member.address, member.topics.join(', '), shortInstance(member.instance), tagsOf(member).join(' ')].map(
      (text) => span(text, 'dim'),
    ),
  ]
  const missing = new Set(snapshot.missing)
  const ranked = [
    ...[...members, ...departed]
      .filter(({name}) => !missing.has(name))
      .map((member) => ({
        name: member.name,
        rank: RANKS.indexOf(conditionOf(member)),
        row: memberRow(
          member.name,
          () => wordsOf(member),
          () => cellsOf(member),
        ),
      })),
    ...snapshot.missing.map((name) => ({
      name,
      rank: RANKS.indexOf('missing'),
      row: memberRow(
        name,
        () => ['missing'],
        () => [span(name), conditionSpan('missing'), ...columns.slice(2).map(() => span(''))],
      ),
    })),
  ]
  const alive = members.filter(({state}) => state === 'alive').length
  const expected = ranked.filter(({rank}) => RANKS[rank] !== 'left').length
  return {
    title: 'Members',
    note: snapshot.memberList.value && `${alive} of ${expected} alive`,
    columns,
    rows: ranked.sort((a, b) => a.rank - b.rank || byName(a, b)).map(({row}) => row),
    whenEmpty: 'No member has answered yet.',
    stale: Boolean(snapshot.memberList.value && snapshot.memberList.stale),
  }
}

export function ringPane(snapshot: Snapshot): Pane {
  const {members = [], view} = snapshot.memberList.value ?? {}
  const beating = members.filter(({state}) => state === 'alive')
  const places = new Map(beating.map(({name}, place) => [name, place]))
  const neighbour = (name: string, step: number): string => {
    const place = places.get(name)
    if (place === undefined) return 'bypassed'
    return beating.length > 1 ? beating.at((place + step) % beating.length)!.name : '-'
  }
  const loop = (index: number): string => {
    if (members.length === 1) return '  ○'
    return index === 0 ? '╭─→' : index === members.length - 1 ? '╰─←' : '│ ↓'
  }
  const cellsOf = (member: Listed, index: number): Span[] => [
    span(loop(index), 'cyan'),
    span(member.name),
    conditionSpan(conditionOf(member)),
    span(neighbour(member.name, 1)),
    span(neighbour(member.name, -1)),
    span(notesOn(member, snapshot).join(', '), 'cyan'),
    span(member.adapters.map(({name, address, up}) => `${name} ${up ? address : 'down'}`).join(', '), 'dim'),
  ]
  return {
    title: 'Ring',
    note: view && `view ${view.number}`,
    columns: [
      {title: ''},
      NAME,
      STATE,
      {title: 'BEATS TO', cutTo: 14},
      {title: 'WATCHES', cutTo: 14, keep: 3},
      {title: 'NOTES', cutTo: 14, keep: 2},
      {title: 'ADAPTERS', cutTo: 24, keep: 1},
    ],
    rows: members.map((member, index) =>
      memberRow(
        member.name,
        () => wordsOf(member),
        () => cellsOf(member, index),
      ),
    ),
    whenEmpty: 'No member has answered yet.',
    stale: Boolean(snapshot.memberList.value && snapshot.memberList.stale),
  }
}

/** Members of the ring that the working list lacks come first, and so do those on it that the ring lacks. */
export function rosterPane({roster, memberList}: Snapshot, list: keyof RosterLists): Pane {
  const entries = roster.value?.[list] ?? []
  const members = memberList.value?.members ?? []
  const inRing = new Set(members.map(({instance}) => instance))
  const heard = new Set(entries.map(({name}) => name))
  const unheard = list === 'working' && roster.value ? members.filter(({name}) => !heard.has(name)) : []
  const rows = [
    ...unheard.map(({name, address}) => ({name, address, odd: true, heard: span('▲ not heard', 'yellow')})),
    ...entries.map(({name, address, instance, agoMs}) => {
      const odd = !inRing.has(instance)
      return {name, address, odd, heard: odd ? span('▲ not in ring', 'yellow') : span(`${coarseDuration(agoMs)} ago`)}
    }),
  ].sort((a, b) => Number(b.odd) - Number(a.odd) || byName(a, b))
  return {
    title: list === 'working' ? 'Working list' : 'Listening list',
    note: roster.value && `${entries.length} at ${roster.value.from}`,
    columns: [NAME, {title: 'HEARD', minWidth: 7}, {title: 'ADDRESS', keep: 1}],
    rows: rows.map((row) =>
      memberRow(
        row.name,
        () => [row.address],
        () => [span(row.name), row.heard, span(row.address, 'dim')],
      ),
    ),
    whenEmpty: roster.stale ?? (roster.value ? 'Empty since the last swap.' : 'Asking…'),
    stale: Boolean(roster.value && roster.stale),
  }
}
