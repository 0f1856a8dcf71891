import {namesInState} from '../core/client/verdicts/members.js'
import type {DepartedMember, ListedMember, MembersReport} from '../core/client/verdicts/members-report.js'
import type {Status} from '../core/client/verdicts/status.js'
import {byName} from '../core/names.js'
import {VERSION} from '../core/wire/levels.js'
import {shortInstance} from './format-event.js'
import {nagiosLine} from './nagios.js'
import {type Column, type Display, renderTable} from './table.js'
import {formatDuration, type Tone} from './text.js'

type Row = ListedMember | DepartedMember

const TONES: Record<Row['state'], Tone> = {
  alive: 'good',
  stalled: 'warning',
  failed: 'bad',
  left: 'quiet',
  unknown: 'warning',
}

function notes(row: Row, {leader, broker, members}: MembersReport): string {
  if ('cause' in row) return `${row.cause} ${formatDuration(row.agoMs)} ago`
  const down = row.adapters.filter(({up}) => !up).map(({name}) => `${name} down`)
  const standsBy =
    row.role === 'broker' && broker !== null && row.name !== broker && members.some(({name}) => name === broker)
  return [row.name === leader && 'leader', standsBy && 'standby', ...down, row.trouble].filter(Boolean).join(', ')
}

function releaseOf({version, level}: Row): string | null {
  return version ?? (level === null ? null : `level ${level}`)
}

function runsAnotherRelease({version}: Row): boolean {
  return version !== null && version !== VERSION
}

function columnsFor(report: MembersReport, rows: readonly Row[]): Column<Row>[] {
  const tags = (row: Row): string =>
    Object.entries(row.tags)
      .map(([key, value]) => `${key}=${value}`)
      .join(',')
  const unlessAny = (has: (row: Row) => unknown): boolean => !rows.some(has)
  return [
    {name: 'name', cell: ({name}) => name},
    {name: 'role', cell: ({role}) => role},
    {name: 'state', cell: ({state}) => state, tone: ({state}) => TONES[state]},
    {name: 'address', cell: ({address}) => address, spare: true},
    {name: 'instance', cell: ({instance}) => shortInstance(instance), spare: true},
    {name: 'uptime', cell: (row) => ('uptimeMs' in row ? formatDuration(row.uptimeMs) : undefined)},
    {name: 'restarts', cell: ({restarts}) => restarts},
    {name: 'topics', cell: ({topics}) => topics.join(','), extra: unlessAny(({topics}) => topics.length), spare: true},
    {name: 'tags', cell: tags, extra: unlessAny(tags), spare: true},
    // Of interest while a key is being rotated.
    {name: 'keys', cell: ({keys}) => keys.join(','), extra: unlessAny(({keys}) => keys.length > 1)},
    {name: 'version', cell: releaseOf, extra: !report.members.some(runsAnotherRelease)},
    {name: 'adapters', cell: ({adapters}) => adapters.map(({name}) => name).join(','), extra: true},
    {name: 'notes', cell: (row) => notes(row, report)},
  ]
}

export function formatMembers(report: MembersReport, display: Display): string {
  const rows = [...report.members, ...(report.list === 'ring' ? report.departed : [])].sort(byName)
  return renderTable(columnsFor(report, rows), rows, display)
}

export function membersNagios(report: MembersReport, status: Status, min: number | undefined): string {
  const alive = namesInState(report, 'alive')
  const stalled = namesInState(report, 'stalled')
  const failed = namesInState(report, 'failed')
  const troubles = Object.entries({stalled, failed}).flatMap(([state, names]) =>
    names.length > 0 ? [`${state}: ${names.join(', ')}`] : [],
  )
  for (const {name, trouble} of report.members) if (trouble) troubles.push(`${name}: ${trouble}`)
  // Too few alive is among the problems already.
  const count = alive.length < (min ?? 0) ? [] : [`${alive.length} alive`]
  const text = [...count, ...report.problems, ...troubles, report.isolation].filter(Boolean).join('; ')
  return nagiosLine(status, text, [
    {label: 'alive', value: alive.length, min: 0, ...(min !== undefined && {warning: `${min}:`, critical: '1:'})},
    {label: 'stalled', value: stalled.length, min: 0},
    {label: 'failed', value: failed.length, min: 0},
    {label: 'missing', value: report.missing.length, min: 0},
  ])
}
