import {execFileSync, spawn, spawnSync} from 'node:child_process'
import {once} from 'node:events'
import {mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {availableParallelism, cpus, release, tmpdir, totalmem} from 'node:os'
import {join} from 'node:path'
import {parseArgs} from 'node:util'

import Table from 'cli-table3'

import {type Case, isMet} from './support/case.js'
import {ROOT} from './support/lab.js'
import {writePage} from './support/page.js'
import * as results from './support/results.js'

const USAGE = `npm run bench -- [CASE...] [--runs N] [--solo] [--save]

  CASE       a case's name, or the start of some; by default all but the soak
  --runs N   samples of each series
  --solo     for tuning: files and messages go by muster alone, once unless --runs is given
  --save     keep the results in bench/results, and remake docs/performance.md
  --page     only remake docs/performance.md from bench/results
  --list     name the cases

Needs root. Exits 1 when a target is missed, and 2 when a case could not run or lost data.`

function quit(message: string): never {
  console.error(message)
  process.exit(2)
}

function parse() {
  const flag = {type: 'boolean'} as const
  try {
    return parseArgs({
      allowPositionals: true,
      options: {runs: {type: 'string'}, solo: flag, save: flag, page: flag, list: flag, help: flag},
    })
  } catch (error) {
    return quit(`${(error as Error).message}\n\n${USAGE}`)
  }
}

function select(wanted: string): string[] {
  const all = results.caseNames()
  const found = all.includes(wanted) ? [wanted] : all.filter((name) => name.startsWith(wanted))
  return found.length > 0 ? found : quit(`There is no case ${wanted}. Choose from: ${all.join(', ')}.`)
}

function missingPackages({needs}: Case): string[] {
  const packages = Object.entries({ip: 'iproute2', nft: 'nftables', ...needs})
    .filter(([program]) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status !== 0)
    .map(([, name]) => name)
  return [...new Set(packages)]
}

function machine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`
  const kernel = release().split('.', 2).join('.')
  return `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, Linux ${kernel}, Node ${process.versions.node}`
}

async function measure(name: string, {title, method, hosts}: Case, runs: number): Promise<results.Result | undefined> {
  const folder = mkdtempSync(join(tmpdir(), 'muster-bench-'))
  const settings = [name, folder, String(runs), flags.solo ? 'solo' : 'peers']
  // A thousand simulated hosts, each with its own view, outgrow the default heap.
  const inside = [
    process.execPath,
    '--max-old-space-size=12000',
    '--import',
    'tsx',
    'bench/support/inside.ts',
    ...settings,
  ]
  const lab = spawn('test/lab', [String(hosts), ...inside], {
    cwd: ROOT,
    stdio: 'inherit',
    env: {...process.env, BENCH_HOSTS: String(hosts)},
  })
  // The lab ignores gentler signals, and its folder may hold gigabytes.
  const interrupt = (): boolean => lab.kill('SIGKILL')
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt)
  try {
    if ((await once(lab, 'exit'))[0] !== 0) return undefined
    return {name, title, method, machine: machine(), ...JSON.parse(readFileSync(join(folder, 'findings.json'), 'utf8'))}
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt)
    rmSync(folder, {recursive: true, force: true, maxRetries: 5})
    if (lab.killed) quit('Interrupted.')
  }
}

function printTable(head: string[], rows: string[][]): void {
  const table = new Table({head, style: {head: [], border: [], compact: true}})
  table.push(...rows)
  if (rows.length > 0) console.log(table.toString())
}

/** Returns the exit status that this case calls for. */
async function runCase(name: string): Promise<number> {
  const benchCase = await results.loadCase(name)
  console.log(`\n${name}: ${benchCase.title}`)
  const missing = missingPackages(benchCase)
  if (missing.length > 0) {
    console.error(`Not run. Install what it needs: sudo apt-get install ${missing.join(' ')}`)
    return 2
  }
  const startMs = performance.now()
  const result = await measure(name, benchCase, Number(flags.runs ?? (flags.solo ? 1 : benchCase.runs)))
  if (!result) {
    console.error(`${name} FAILED.`)
    return 2
  }
  const saved = results.loadSaved(name)
  printTable(
    [...results.SERIES_HEAD, 'saved median'],
    result.series.map((series) => [...results.seriesRow(series), results.savedMedian(saved, series)]),
  )
  printTable(results.TARGET_HEAD, result.targets.map(results.targetRow))
  console.log(`The case took ${Math.round((performance.now() - startMs) / 1000)} s.`)
  if (flags.save) {
    mkdirSync(results.RESULTS, {recursive: true})
    const rounded = (_key: string, value: unknown) => (typeof value === 'number' ? Number(value.toPrecision(5)) : value)
    writeFileSync(join(results.RESULTS, `${name}.json`), JSON.stringify(result, rounded) + '\n')
  }
  return result.targets.every(isMet) ? 0 : 1
}

const {values: flags, positionals} = parse()
if (flags.help) console.log(USAGE)
else if (flags.page) await writePage()
else if (flags.list) {
  for (const name of results.caseNames()) console.log(`${name.padEnd(20)}${(await results.loadCase(name)).title}`)
} else {
  const names = new Set((positionals.length > 0 ? positionals : ['']).flatMap(select))
  if (flags.runs !== undefined && !/^[1-9]\d*$/.test(flags.runs)) quit('--runs takes a whole number from 1 up.')
  if (flags.solo && flags.save)
    quit('--solo leaves the peers out, so its results cannot be saved. Drop one of the two.')
  if (process.getuid?.() !== 0) quit('The lab builds network namespaces, so run the benchmark as root.')
  execFileSync(process.execPath, ['scripts/build.js'], {cwd: ROOT, stdio: 'inherit'})
  console.log(machine())
  let status = 0
  for (const name of names) {
    if (positionals.length === 0 && (await results.loadCase(name)).onRequest) continue
    status = Math.max(status, await runCase(name))
  }
  if (flags.save) await writePage()
  process.exitCode = status
}
