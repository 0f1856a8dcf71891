import {fill, fit, type Line, restyle, rule, type Size, type Span, span, widthOf} from './line.js'

const GAP = 2
const MARGIN = 2
/** The dashes and spaces around a heading's title and note. */
const RULE_TRIMMINGS = 6
const NARROWEST_CUT = 10
/** The cursor's bar takes these from its row, since it rests where trouble sorts. */
const ALARMS = ['red', 'magenta', 'yellow'] as const

export interface PaneColumn {
  readonly title: string
  /** Keeps the column from changing width as its values do. */
  readonly minWidth?: number
  readonly align?: 'right'
  /** Text that may be cut to this width before any column is dropped. */
  readonly cutTo?: number
  /** In a narrow pane, columns go in rising order of this. Without it a column stays. */
  readonly keep?: number
}

/** What Enter, `p` and `r` act on. */
export interface Subject {
  readonly kind: 'member' | 'topic'
  readonly name: string
}

export interface Row {
  /** The cursor follows this, so that a row that moves stays chosen. */
  readonly key: string
  readonly subject: Subject
  /** What the filter searches. */
  words(): readonly string[]
  cells(): readonly Span[]
}

export interface Pane {
  readonly title: string
  readonly columns: readonly PaneColumn[]
  readonly rows: readonly Row[]
  readonly whenEmpty: string
  readonly note?: string
  readonly stale?: boolean
}

export function filterPane(pane: Pane, filter: string): Pane {
  const terms = filter.toLowerCase().split(' ').filter(Boolean)
  if (terms.length === 0) return pane
  const rows = pane.rows.filter((row) => {
    const text = row.words().join(' ').toLowerCase()
    return terms.every((term) => text.includes(term))
  })
  return {...pane, rows, whenEmpty: 'Nothing matches the filter.'}
}

/** The title and the header, then the rows or one line that says why there are none. */
export function heightWanted({rows}: Pane): number {
  return rows.length > 0 ? rows.length + 2 : 2
}

/** A width for each column; 0 for one that is dropped. */
function chooseWidths(columns: readonly PaneColumn[], cells: readonly (readonly Span[])[], room: number): number[] {
  const natural = columns.map(({title, minWidth = 0}, index) =>
    cells.reduce((most, row) => Math.max(most, widthOf([row[index]!])), Math.max(title.length, minWidth)),
  )
  const widths = natural.map((width, index) => Math.min(width, columns[index]!.cutTo ?? width))
  const excess = (): number => widths.reduce((sum, width) => sum + (width && width + GAP), -GAP) - room
  const droppable = [...columns.entries()].filter(([, {keep}]) => keep !== undefined)
  for (const [index] of droppable.sort(([, a], [, b]) => a.keep! - b.keep!)) if (excess() > 0) widths[index] = 0
  for (const [index, {cutTo}] of columns.entries()) {
    if (cutTo === undefined || widths[index] === 0) continue
    widths[index] = Math.min(natural[index]!, Math.max(NARROWEST_CUT, widths[index]! - excess()))
  }
  return widths
}

/** Only the rows in sight are formatted, so a frame costs little more with thousands. */
export function drawPane(pane: Pane, size: Size, cursor?: number): Line[] {
  const {columns, rows, stale} = pane
  const room = Math.max(0, size.height - 2)
  const first = Math.max(0, Math.min((cursor ?? 0) - Math.floor(room / 2), rows.length - room))
  const cells = rows.slice(first, first + room).map((row) => row.cells())
  const widths = chooseWidths(columns, cells, size.width - MARGIN)
  const layOut = (mark: string, row: readonly Span[]): Line => [
    span(mark),
    ...row.flatMap((cell, index) =>
      widths[index]
        ? [span(index > 0 ? ' '.repeat(GAP) : ''), ...fit([cell], widths[index], columns[index]!.align)]
        : [],
    ),
  ]

  const range = cells.length < rows.length ? `${first + 1}-${first + cells.length} of ${rows.length}` : ''
  const title = [
    span(pane.title, 'bold', cursor !== undefined && 'cyan'),
    span(stale ? ' (stale)' : '', 'yellow', 'bold'),
  ]
  const notes = [pane.note, range].filter(Boolean).join(' · ')
  const hasRoom = widthOf([...title, span(notes)]) + RULE_TRIMMINGS <= size.width
  const heading = rule(title, hasRoom ? notes : range, size.width)
  if (rows.length === 0) return fill([heading, [span(`  ${pane.whenEmpty}`, 'dim')]], size)

  const header = layOut(
    '  ',
    columns.map((column) => span(column.title, 'dim')),
  )
  const body = cells.map((row, index) => {
    if (first + index === cursor) {
      const alarm = ALARMS.filter((colour) => row.some(({styles}) => styles.includes(colour))).slice(0, 1)
      return restyle(fit(layOut('› ', row), size.width), 'inverse', ...(stale ? ['dim' as const] : alarm))
    }
    // Old data loses its colours: nothing may look green that is not known to be.
    return stale ? restyle(layOut('  ', row), 'dim') : layOut('  ', row)
  })
  return fill([heading, header, ...body], size)
}
