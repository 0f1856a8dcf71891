// Remakes the targets in docs/performance.md, its chart, and the cases in bench/README.md, from bench/results.
import {readFileSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'

import {format, resolveConfig} from 'prettier'

import {drawChart} from './chart.js'
import {ROOT} from './lab.js'
import {caseNames, loadSaved, type Result, SERIES_HEAD, seriesRow, TARGET_HEAD, targetRow} from './results.js'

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

async function writeBelowMarker(file: string, blocks: string[]): Promise<void> {
  const path = join(ROOT, file)
  const page = [readFileSync(path, 'utf8').split(MARKER)[0] + MARKER, ...blocks].join('\n\n')
  writeFileSync(path, await format(page, {...(await resolveConfig(path)), filepath: path}))
}

export async function writePage(): Promise<void> {
  const results: Result[] = caseNames().flatMap((name) => loadSaved(name) ?? [])
  const verdicts = results.flatMap(({title, targets}) =>
    targets.map((target, index) => [index === 0 ? title : '', ...targetRow(target)]),
  )
  await writeBelowMarker('docs/performance.md', [
    '## Results',
    `${machines(results)} [The benchmarks](../bench/README.md) have each case's method, samples and spread.`,
    '![Medians and spreads of muster and its peers](performance.svg)',
    table(['case', ...TARGET_HEAD], verdicts),
  ])
  await writeBelowMarker('bench/README.md', ['## Cases', ...results.map(section)])
  writeFileSync(join(ROOT, 'docs/performance.svg'), drawChart(results))
}
