// Runs one case. bench/run.ts starts this inside the lab.
import {writeFileSync} from 'node:fs'
import {join} from 'node:path'

import {Report} from './case.js'
import {Lab} from './lab.js'
import {loadCase} from './results.js'

const [name, folder, runs, field] = process.argv.slice(2) as [string, string, string, 'solo' | 'peers']
const report = new Report(Number(runs), field === 'solo')
await (await loadCase(name)).run(new Lab(folder), report)
writeFileSync(join(folder, 'findings.json'), JSON.stringify({series: report.series, targets: report.targets}))
// The lab ends whatever is still running.
process.exit(0)
