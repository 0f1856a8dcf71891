// Remakes docs/performance.md below its marker, and its chart, from bench/results.
import {existsSync, readFileSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'

import {format, resolveConfig} from 'prettier'

import {drawChart} from './chart.js'
import {ROOT} from './lab.js'
import {caseNames, type Result, RESULTS, SERIES_HEAD, seriesRow, TARGET_HEAD, targetRow} from './results.js'

const PAGE = join(ROOT, 'docs/performance.md')
const MARKER = '<!-- `npm run bench -- --save` writes all that follows. -->'

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}

function section({name, title, method, series}: Result): string {
  return [`### ${title}`, `\`npm run bench -- ${name}\`. ${method}`, table(SERIES_HEAD, series.map(seriesRow))].join(
    '\n\n',
  )
}

/** Names the machine of most cases, then each case that ran on another. */
function machines(results: Result[]): string {
  const casesOn = (machine: string): number => results.filter((result) => result.machine === machine).length
  const [usual] = results.map(({machine}) => machine).sort((a, b) => casesOn(b) - casesOn(a))
  const others = results.filter(({machine}) => machine !== usual)
  return [`Measured on ${usual}`, ...others.map(({name, machine}) => `\`${name}\` on ${machine}`)].join('; ') + '.'
}

export async function writePage(): Promise<void> {
  const results: Result[] = caseNames()
    .map((name) => join(RESULTS, `${name}.json`))
    .filter((path) => existsSync(path))
    .map((path) => JSON.parse(readFileSync(path, 'utf8')))
  const verdicts = results.flatMap(({title, targets}) =>
    targets.map((target, index) => [index === 0 ? title : '', ...targetRow(target)]),
  )
  const page = [
    readFileSync(PAGE, 'utf8').split(MARKER)[0] + MARKER,
    '## Results',
    machines(results),
    '![Medians and spreads of muster and its peers](performance.svg)',
    table(['case', ...TARGET_HEAD], verdicts),
    '## Cases',
    ...results.map(section),
  ].join('\n\n')
  writeFileSync(PAGE, await format(page, {...(await resolveConfig(PAGE)), filepath: PAGE}))
  writeFileSync(join(ROOT, 'docs/performance.svg'), drawChart(results))
}
