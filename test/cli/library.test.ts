import {mkdirSync, readFileSync, symlinkSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import * as library from '../../src/index.js'
import {newCluster} from '../support/cluster.js'

const page = readFileSync('docs/library.md', 'utf8')
const programs = [...page.matchAll(/```js\n(.*?)```/gs)].map(([, program]) => program)

test('the library exports the functions that its page lists, and no others', () => {
  const table = page.split(/^## /m).find((section) => section.startsWith('Functions'))
  const listed = table.match(/^\|.*?\|/gm).flatMap((cell) => cell.match(/\w+(?=\()/g) ?? [])
  expect(Object.keys(library).sort()).toEqual([...listed, 'MusterError'].sort())
})

test.each(programs.map((program, index) => [index + 1, program]))(
  'program %i of docs/library.md prints what it says, and ends',
  async (_, program) => {
    const cluster = newCluster()
    mkdirSync(join(cluster.dir, 'node_modules'))
    symlinkSync(process.cwd(), join(cluster.dir, 'node_modules/muster-cli'))
    const {code, stdout, stderr} = await cluster.spawn(process.execPath, [cluster.write('main.mjs', program)]).result()
    expect({code, stderr}).toEqual({code: 0, stderr: ''})
    expect(stdout).toBe([...program.matchAll(/\/\/ prints: (.*\n)/g)].map(([, line]) => line).join(''))
  },
)
