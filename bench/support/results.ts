import {existsSync, readdirSync, readFileSync} from 'node:fs'
import {join} from 'node:path'

import {type Case, type Findings, isMet, median, type Series, type Target} from './case.js'
import {ROOT} from './lab.js'

/** One case's outcome, as bench/results keeps it. */
export interface Result extends Findings {
  readonly name: string
  readonly title: string
  readonly method: string
  readonly machine: string
}

export const RESULTS = join(ROOT, 'bench/results')

export function caseNames(): string[] {
  return readdirSync(join(ROOT, 'bench/cases'))
    .map((file) => file.replace(/\.ts$/, ''))
    .sort()
}

export async function loadCase(name: string): Promise<Case> {
  return (await import(`../cases/${name}.js`)).default
}

export function loadSaved(name: string): Result | undefined {
  const path = join(RESULTS, `${name}.json`)
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined
}

export function savedMedian(saved: Result | undefined, {label, unit}: Series): string {
  const series = saved?.series.find((other) => other.label === label && other.unit === unit)
  return series ? figure(median(series.samples), unit) : ''
}

export function figure(value: number, unit = ''): string {
  const digits = value.toLocaleString('en-US', {maximumSignificantDigits: 3})
  if (['', '×', '%'].includes(unit)) return digits + unit
  return `${digits} ${digits === '1' ? unit.replace(/^(\w{3,})s$/, '$1') : unit}`
}

export const SERIES_HEAD = ['measured', 'median', 'lowest to highest', 'samples']

export function seriesRow({label, unit, samples}: Series): string[] {
  const spread = `${figure(Math.min(...samples))} to ${figure(Math.max(...samples))}`
  return [label, figure(median(samples), unit), spread, String(samples.length)]
}

export const TARGET_HEAD = ['target', 'result', 'must be', 'verdict']

export function targetRow(target: Target): string[] {
  const [kind, limit] = Object.entries(target.bound)[0]!
  const relation = {atMost: 'at most', atLeast: 'at least'}[kind] ?? kind
  const {label, value, unit} = target
  return [label, figure(value, unit), `${relation} ${figure(limit, unit)}`, isMet(target) ? 'met' : 'MISSED']
}
