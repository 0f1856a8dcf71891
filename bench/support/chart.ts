import {median, type Series} from './case.js'
import {figure, type Result} from './results.js'

const [PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, MARGIN] = [450, 125, 190, 22, 20]
const PEER = /^(UFTP|udpcast|core NATS|Serf|TCP|empty oclif command)/i

interface Panel {
  readonly title: string
  readonly bars: readonly Series[]
}

const escape = (text: string): string => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)

/** Series are named "contender" or "contender, aspect". Each aspect that muster and a peer share makes a panel. */
function panels({title, series}: Result): Panel[] {
  const byAspect = new Map<string, Series[]>()
  for (const row of series) {
    const [contender = '', ...rest] = row.label.split(', ')
    const aspect = rest.join(', ')
    byAspect.set(aspect, [...(byAspect.get(aspect) ?? []), {...row, label: contender}])
  }
  return [...byAspect]
    .filter(([, bars]) => bars.some(({label}) => PEER.test(label)) && bars.some(({label}) => !PEER.test(label)))
    .map(([aspect, bars]) => ({title: aspect ? `${title} (${aspect})` : title, bars}))
}

function drawPanel({title, bars}: Panel, left: number, top: number): string {
  const longest = Math.max(...bars.flatMap(({samples}) => samples)) || 1
  const x = (value: number): number => Math.round(LABEL_WIDTH + (value / longest) * BAR_WIDTH)
  const rows = bars.map(({label, unit, samples}, index) => {
    const [y, middle, highest] = [(index + 1) * ROW_HEIGHT, median(samples), Math.max(...samples)]
    const colour = PEER.test(label) ? '#afb8c1' : '#2f81f7'
    return `<text x="${LABEL_WIDTH - 8}" y="${y}" text-anchor="end">${escape(label)}</text>
<rect x="${LABEL_WIDTH}" y="${y - 12}" width="${Math.max(1, x(middle) - LABEL_WIDTH)}" height="16" fill="${colour}"/>
<path d="M${x(Math.min(...samples))} ${y - 4}H${x(highest)}" stroke="#1f2328"/>
<text x="${x(highest) + 6}" y="${y}">${escape(figure(middle, unit))}</text>`
  })
  return `<g transform="translate(${left} ${top})">\n<text font-weight="bold">${escape(title)}</text>\n${rows.join('\n')}\n</g>`
}

/** Bars are medians, and the line across each runs from the lowest sample to the highest. */
export function drawChart(results: readonly Result[]): string {
  const all = results.flatMap(panels)
  const drawn: string[] = []
  let top = MARGIN + 12
  for (let first = 0; first < all.length; first += 2) {
    const pair = all.slice(first, first + 2)
    drawn.push(...pair.map((panel, column) => drawPanel(panel, MARGIN + column * PANEL_WIDTH, top)))
    top += (Math.max(...pair.map(({bars}) => bars.length)) + 2) * ROW_HEIGHT
  }
  const size = `width="${2 * (PANEL_WIDTH + MARGIN)}" height="${top - MARGIN}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#1f2328">
<rect ${size} fill="#fff"/>\n${drawn.join('\n')}\n</svg>\n`
}
