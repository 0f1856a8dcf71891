import {MusterError} from '../core/errors.js'
import {paint, printable, type Tone} from './text.js'
import {cut, textWidth} from './width.js'

const GAP = 2
const MIN_COLUMN_WIDTH = 6
/** Holds any address. Spare columns go before a column is cut to less. */
const READABLE_WIDTH = 21

export interface Column<Row> {
  /** As `--columns` takes it; the header is its upper case. */
  readonly name: string
  /** Raw text, which the table makes printable. Nothing shows as `-`. */
  cell(row: Row): string | number | null | undefined
  tone?(row: Row): Tone | undefined
  /** Shown only when `--columns` names it. */
  readonly extra?: boolean
  /** A narrow terminal leaves these out, from the right, unless `--columns` names them. */
  readonly spare?: boolean
}

/** How and where output is shown. */
export interface Display {
  readonly columns?: readonly string[]
  readonly header: boolean
  readonly colour: boolean
  /** The terminal's; undefined in a pipe, where nothing is cut. */
  readonly width?: number
}

/** Padded here: cli-table3's layout grows with the square of the rows, and takes over a second for 2,000. */
export function renderTable<Row>(all: readonly Column<Row>[], rows: readonly Row[], display: Display): string {
  const columns = display.columns?.map((name) => findColumn(all, name)) ?? all.filter(({extra}) => !extra)
  const header = columns.map(({name}) => ({text: name.toUpperCase(), tone: 'strong' as const}))
  const body = rows.map((row) =>
    columns.map((column) => ({text: printable(String(column.cell(row) ?? '')) || '-', tone: column.tone?.(row)})),
  )
  const lines = display.header ? [header, ...body] : body
  const natural = columns.map((_, index) =>
    lines.reduce((most, line) => Math.max(most, textWidth(line[index]!.text)), 1),
  )
  const kept = display.width && !display.columns ? columnsThatFit(columns, natural, display.width) : [...columns.keys()]
  const widths = kept.map((index) => natural[index]!)
  if (display.width) shrinkToFit(widths, display.width)

  const layOut = (line: (typeof lines)[number]): string[] =>
    widths.map((width, place) => {
      const {text, tone} = line[kept[place]!]!
      const shown = textWidth(text) > width ? `${cut(text, width - 1)}…` : text
      return paint(shown, tone, display.colour) + ' '.repeat(width - textWidth(shown) + GAP)
    })
  return lines.map((line) => layOut(line).join('').trimEnd()).join('\n')
}

function findColumn<Row>(columns: readonly Column<Row>[], wanted: string): Column<Row> {
  const found = columns.find(({name}) => name === wanted.toLowerCase())
  if (found) return found
  throw new MusterError('BAD_USAGE', `There is no column "${wanted}".`, [
    `Choose from ${columns.map(({name}) => name).join(', ')}.`,
  ])
}

/** Their indexes. */
function columnsThatFit<Row>(columns: readonly Column<Row>[], widths: readonly number[], available: number): number[] {
  const kept = new Set(columns.keys())
  const needed = (): number =>
    [...kept].reduce((sum, index) => sum + Math.min(widths[index]!, READABLE_WIDTH) + GAP, -GAP)
  for (const index of [...kept].reverse()) if (columns[index]!.spare && needed() > available) kept.delete(index)
  return [...kept]
}

/** Takes from the widest column first. When all are as narrow as can be read, the last ones go. */
function shrinkToFit(widths: number[], available: number): void {
  let excess = widths.reduce((sum, width) => sum + width + GAP, -GAP) - available
  for (; excess > 0 && Math.max(...widths) > MIN_COLUMN_WIDTH; excess--)
    widths[widths.lastIndexOf(Math.max(...widths))]!--
  while (excess > 0 && widths.length > 1) excess -= widths.pop()! + GAP
}
