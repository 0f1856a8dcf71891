import {cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {readRecords, writeRecords} from '../../src/runtime/fs/records-file.js'
import {HostFleet} from '../core/hosts/support.js'

const FIXTURE = 'test/fixtures/records-v1.json'

function stateFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'muster-records-'))
  onTestFinished(() => rmSync(folder, {recursive: true}))
  cpSync(FIXTURE, join(folder, 'records/old.json'))
  return folder
}

test('a file of version 1 opens whole, and is written back as it was, where 0.1.0 does not look', async () => {
  const folder = stateFolder()
  const records = await readRecords(folder)
  const fleet = new HostFleet()
  const host = fleet.add('new')
  host.disks.records.content = records
  host.restart()
  expect(host.role.parts.inventory.list()).toEqual({
    hosts: [
      {
        name: 'web-1',
        tags: {role: 'web'},
        topics: ['config'],
        services: ['nginx'],
        drain: {remainingMs: 7_200_000, reason: 'disk swap'},
      },
    ],
    retired: ['web-2'],
  })
  await writeRecords(folder, 'a', records)
  expect(readdirSync(folder)).toEqual(['records'])
  const written = readdirSync(join(folder, 'records')).find((file) => file !== 'old.json')
  expect(readFileSync(join(folder, 'records', written), 'utf8')).toBe(readFileSync(FIXTURE, 'utf8'))
})

test.each([
  ['{"format":"muster-records","version":2}', 'STATE_TOO_NEW'],
  ['{"format":"muster-records","version":1,"records":[{"kind":"host"}]}', 'STATE_CORRUPT'],
])('%s is refused, since to go on without it would forget hosts', async (content, code) => {
  const folder = stateFolder()
  writeFileSync(join(folder, 'records/bad.json'), content)
  await expect(readRecords(folder)).rejects.toMatchObject({code, message: expect.stringContaining('bad.json')})
})
