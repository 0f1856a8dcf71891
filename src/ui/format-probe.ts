import {byName} from '../core/names.js'
import type {ProbeReport} from '../runtime/operations/probe.js'
import type {MemberProbe} from '../runtime/operations/probe-member.js'
import {formatMemberProbe} from './format-member-probe.js'
import {nagiosLine} from './nagios.js'
import {type Column, type Display, renderTable} from './table.js'
import {formatDuration, paint, plural, printable} from './text.js'

const TONES = {ok: 'good', warning: 'warning', critical: 'bad'} as const

interface Row {
  readonly name: string
  readonly via?: string
  readonly rttMs?: number
  readonly reason?: string
}

const COLUMNS: readonly Column<Row>[] = [
  {name: 'name', cell: ({name}) => name},
  {
    name: 'result',
    cell: ({reason}) => (reason ? `missing (${reason})` : 'answered'),
    tone: ({reason}) => (reason ? 'bad' : 'good'),
  },
  {name: 'via', cell: ({via}) => via},
  {name: 'rtt', cell: ({rttMs}) => (rttMs === undefined ? undefined : formatDuration(rttMs))},
]

function headline({topic, quorum, registered, responders, missing}: ProbeReport): string {
  if (registered === 0 && responders.length === 0 && !missing?.length) return `${topic} has no subscriber`
  if (missing) return `${responders.length} of ${quorum} answered on ${topic}`
  return `${responders.length || 'nobody'} answered on ${topic} (quorum ${quorum}, ${registered} registered)`
}

/** With `--columns` or `--no-header` the table stands alone, for scripts. */
export function formatProbe(report: ProbeReport, display: Display): string {
  const rows = [...report.responders, ...(report.missing ?? [])].sort(byName)
  const table = renderTable(COLUMNS, rows, display)
  if (display.columns || !display.header) return table
  const status = paint(report.status, TONES[report.status], display.colour)
  const retries = report.attempts > 1 ? `, ${plural(report.attempts, 'attempt')}` : ''
  const took = report.registered > 0 ? ` in ${formatDuration(report.elapsedMs)}${retries}` : ''
  const summary = `${status}: ${printable(headline(report))}${took}`
  return rows.length > 0 ? `${summary}\n${table}` : summary
}

export function probeForNagios(report: ProbeReport, criticalBelow = 1): string {
  const {status, quorum, registered, responders, missing, attempts, elapsedMs} = report
  const absentees = missing?.map(({name, reason}) => `${name} (${reason})`).join(', ')
  return nagiosLine(status, headline(report) + (absentees ? `; missing: ${absentees}` : ''), [
    {label: 'responders', value: responders.length, warning: `${quorum}:`, critical: `${criticalBelow}:`, min: 0},
    {label: 'registered', value: registered, min: 0},
    ...(missing ? [{label: 'missing', value: missing.length, min: 0}] : []),
    {label: 'attempts', value: attempts, min: 0},
    {label: 'time', value: elapsedMs / 1000, unit: 's', min: 0},
  ])
}

export function memberProbeForNagios(report: MemberProbe): string {
  const data = Object.entries({uptime: report.uptimeMs, time: report.rttMs}).flatMap(([label, ms]) =>
    ms === null ? [] : [{label, value: ms / 1000, unit: 's' as const, min: 0}],
  )
  return nagiosLine(report.status, formatMemberProbe(report), data)
}

/** Chance decides the path of each answer and, outside a roll call, who answers and whether one more than needed does. */
export function maskProbe(report: ProbeReport): ProbeReport {
  const names = report.responders.map(({name}) => name)
  const shown = report.missing ? names : names.slice(0, report.quorum).fill('*')
  const responders = shown.map((name) => ({name, via: '*' as 'udp', rttMs: 0}))
  return {...report, responders, claims: 0, attempts: 0}
}
