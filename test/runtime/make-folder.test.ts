import {mkdtempSync, rmSync, statSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {makeFolder} from '../../src/runtime/fs/make-folder.js'

test('parents are made with the mode, also in a race, and a file is no folder', async () => {
  const root = mkdtempSync(join(tmpdir(), 'muster-test-'))
  onTestFinished(() => rmSync(root, {recursive: true}))
  await Promise.all([1, 2].map(() => makeFolder(join(root, 'a/b/c'), 0o700)))
  expect(['a', 'a/b/c'].map((path) => statSync(join(root, path)).mode & 0o777)).toEqual([0o700, 0o700])
  writeFileSync(join(root, 'file'), '')
  await expect(makeFolder(join(root, 'file'))).rejects.toMatchObject({code: 'EEXIST'})
})

test.runIf(process.platform === 'linux')('a parent that takes no folders is an error, not a hang', async () => {
  await expect(makeFolder('/proc/muster/files')).rejects.toMatchObject({code: 'ENOENT'})
})
