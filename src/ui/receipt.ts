import type {DeliveryStatus, Missing, Portion, Receipt, Skipped} from '../core/delivery/outcomes.js'
import {byName} from '../core/names.js'
import {formatBytes} from './bytes.js'
import {type Column, type Display, renderTable} from './table.js'
import {formatDuration, paint, plural, printable, type Tone} from './text.js'

type Row = Missing | Skipped | {readonly name: string; readonly reason: 'delivered'; readonly portion?: string}

const TONES: Record<DeliveryStatus, Tone | undefined> = {
  complete: 'good',
  partial: 'warning',
  undelivered: 'bad',
  unknown: 'bad',
  sent: undefined,
}

const DETAILS: Partial<Record<Row['reason'], string>> = {
  absent: 'was gone before it began',
  failed: 'died during it',
  left: 'left, and went without some of it',
  timeout: 'stopped acknowledging, or fell behind',
  pending: 'is still catching up',
  drained: 'was skipped',
}

export const RECEIPT_COLUMNS: readonly Column<Row>[] = [
  {name: 'name', cell: ({name}) => name},
  {
    name: 'result',
    cell: ({reason}) => reason,
    tone: ({reason}) =>
      reason === 'delivered' ? 'good' : reason === 'pending' || reason === 'drained' ? 'warning' : 'bad',
  },
  {name: 'detail', cell: detail},
]

function detail(row: Row): string | undefined {
  if (row.reason === 'delivered') return row.portion
  if (row.reason === 'write-failed') return row.error
  if (row.reason !== 'handler-failed') return DETAILS[row.reason]
  const lastLine = row.stderrTail.trimEnd().split('\n').at(-1)
  return [row.exitCode !== null && `exit ${row.exitCode}`, lastLine].filter(Boolean).join(': ')
}

function describePortion({first, count}: Portion, messages: number): string {
  if (first === 0) return `left after the first ${count} of ${messages}`
  if (first + count === messages) return `joined for the last ${count} of ${messages}`
  return `joined after the first ${first} of ${messages}, and left after ${count} more`
}

function summary({topic, status, messages, bytes, required, delivered, missing, skipped, elapsedMs}: Receipt): string {
  const what = `${plural(messages, 'message')} (${formatBytes(bytes)}) on ${printable(topic)}`
  const expected = delivered.length + missing.length
  if (status === 'sent') return `${what}, with no receipt asked for`
  if (status === 'unknown') return `${what}; the broker went away before it could say who has all of it`
  if (expected === 0) return `${what}, which has no subscriber${skipped.length > 0 ? ' that is not drained' : ''}`
  if (required === 0) return `${what} went without a receipt, and ${missing.length} expected could not get it`
  const share = required === expected ? '' : `, ${required} required,`
  return `${what} reached ${delivered.length} of ${plural(expected, 'subscriber')}${share} in ${formatDuration(elapsedMs)}`
}

export function renderReceipt(receipt: Receipt, display: Display): string {
  const portions = new Map(receipt.portions.map((it) => [it.name, describePortion(it, receipt.messages)]))
  const delivered = receipt.delivered.map((name): Row => ({name, reason: 'delivered', portion: portions.get(name)}))
  const rows = [...delivered, ...receipt.missing, ...receipt.skipped]
  rows.sort(byName)
  const table = rows.length > 0 ? [renderTable(RECEIPT_COLUMNS, rows, display)] : []
  // Whoever picks columns or drops the header is parsing the rows.
  if (display.columns || !display.header) return table.join('')
  const verdict = `${paint(receipt.status, TONES[receipt.status], display.colour)}: ${summary(receipt)}`
  return [...table, verdict].join('\n')
}
