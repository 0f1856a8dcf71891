import {join} from 'node:path'

import type {Case} from '../support/case.js'
import {ROOT} from '../support/lab.js'

const MEMBERS = 2000

export default {
  title: 'A table of 2,000 members',
  method:
    '`muster members` from start to exit, into a pipe, against one agent whose view is padded with made-up members.',
  hosts: 0,
  runs: 7,
  async run(lab, report) {
    const program = join(ROOT, 'bench/programs/crowded-agent.ts')
    await lab.start(0, [process.execPath, '--import', 'tsx', program, String(MEMBERS)]).line(/crowded/)
    const times = await report.repeat(async () => {
      const members = lab.muster(0, ['members', '--no-header'])
      const {elapsedMs} = await members.finish()
      if (members.lines.length !== MEMBERS) throw new Error(`The table has ${members.lines.length} rows.`)
      return elapsedMs
    })
    report.target('start to exit', report.record('muster members', 'ms', times), 'ms', {below: 1000})
  },
} satisfies Case
