import {mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {dirname, join} from 'node:path'
import {fileURLToPath} from 'node:url'

import {expect, onTestFinished, test} from 'vitest'

import {Settings} from '../../src/core/topics/broker/settings.js'
import {
  readStateFile,
  readStateFolder,
  stateFolder,
  statePath,
  writeStateFile,
} from '../../src/runtime/fs/state-file.js'

const FIXTURE = fileURLToPath(new URL('../fixtures/broker-state-v1.json', import.meta.url))
const TEXT = readFileSync(FIXTURE, 'utf8')

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'muster-state-'))
  onTestFinished(() => rmSync(folder, {recursive: true}))
  return folder
}

test('version 1 opens, and is written again byte for byte', async () => {
  const stored = await readStateFile(FIXTURE)
  const settings = Settings.EMPTY.merge(stored)
  expect(settings.attributes('deploys')).toMatchObject({quorum: 3, poll: 'group', 'allow-subscribe': ['web-*', 'db-1']})
  expect(settings.banned('deploys')).toEqual(['web-3'])
  const path = join(scratch(), 'copy.json')
  await writeStateFile(path, stored)
  expect(readFileSync(path, 'utf8')).toBe(TEXT)
})

test.each([
  ['empty', '', 'STATE_CORRUPT'],
  ['cut short', TEXT.slice(0, 200), 'STATE_CORRUPT'],
  ['of another program', '{"version":1}', 'STATE_CORRUPT'],
  ['with a bad entry', TEXT.replace('"ban"', '"boon"'), 'STATE_CORRUPT'],
  ['with a bad value', TEXT.replace('"3"', '"many"'), 'STATE_CORRUPT'],
  ['newer', '{"format":"muster-broker-state","version":2}', 'STATE_TOO_NEW'],
])('a file that is %s is refused with its path', async (_, content, code) => {
  const path = join(scratch(), 'broker.json')
  writeFileSync(path, content)
  await expect(readStateFolder(dirname(path))).rejects.toMatchObject({code, message: expect.stringContaining(path)})
})

test('names that look alike, or like paths, get files of their own inside the folder', async () => {
  const root = scratch()
  const folder = stateFolder(root, '..')
  const brokers = ['a/b', 'a_b', '../..', 'é'.repeat(127)]
  for (const key of brokers)
    await writeStateFile(statePath(folder, key), [{topic: 't', kind: 'ban', key, value: 'banned', stamp: 1}])
  expect([dirname(folder), readdirSync(folder).length]).toEqual([root, brokers.length])
  expect((await readStateFolder(folder)).map(({key}) => key).sort()).toEqual(brokers.toSorted())
})

test('an attribute of a later release is kept, but not where release 0.1.0 would meet it', async () => {
  const folder = scratch()
  const path = statePath(folder, 'broker')
  const [known, later] = ['quorum', 'colour'].map((key) => ({topic: 't', kind: 'attribute', key, value: '2', stamp: 1}))
  await writeStateFile(path, [later, known])
  expect(await readStateFile(path)).toEqual([known])
  expect(await readStateFolder(folder)).toEqual([known, later])
  await writeStateFile(path, [known])
  expect(await readStateFolder(folder)).toEqual([known])
})
