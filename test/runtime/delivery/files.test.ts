import {createHash} from 'node:crypto'
import * as fs from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {OutgoingFile} from '../../../src/runtime/delivery/publisher/outgoing-file.js'
import {DraftFile} from '../../../src/runtime/delivery/subscriber/draft-file.js'
import {SaveFolder} from '../../../src/runtime/delivery/subscriber/save-folder.js'

const sha256 = (data) => createHash('sha256').update(data).digest('hex')

async function scene() {
  const outside = fs.mkdtempSync(join(tmpdir(), 'muster-test-'))
  onTestFinished(() => fs.rmSync(outside, {recursive: true}))
  const folder = await SaveFolder.open(join(outside, 'inbox'))
  const receive = async (name, text, {executable = false, owner = 'web1'} = {}) => {
    let draft
    await new Promise((written) => {
      draft = new DraftFile(folder, owner, {name, bytes: text.length, executable}, Promise.resolve(), written)
      draft.write(Buffer.from(text))
    })
    return draft
  }
  return {outside, folder, receive, list: () => fs.readdirSync(folder.path), at: (name) => join(folder.path, name)}
}

test('the old file stays whole until the new one is verified', async () => {
  const {receive, list, at} = await scene()
  fs.writeFileSync(at('app.conf'), 'old')
  const damaged = await receive('app.conf', 'nwe')
  expect(fs.readFileSync(at('app.conf'), 'utf8')).toBe('old')
  await expect(damaged.commit(sha256('new'))).rejects.toThrow(/SHA-256/)
  await (await receive('app.conf', 'ne')).discard()
  expect([list(), fs.readFileSync(at('app.conf'), 'utf8')]).toEqual([['app.conf'], 'old'])

  expect(await (await receive('app.conf', 'new')).commit(sha256('new'))).toBe(at('app.conf'))
  expect([list(), fs.readFileSync(at('app.conf'), 'utf8')]).toEqual([['app.conf'], 'new'])
})

test.each(['../escaped', 'sub/file', 'file/', '..', '.', '', 'a\0b'])('the name %j is refused', async (name) => {
  const {outside, receive, list} = await scene()
  await expect((await receive(name, 'x')).commit(sha256('x'))).rejects.toThrow(/not a plain file name/)
  expect([fs.readdirSync(outside), list()]).toEqual([['inbox'], []])
})

test('a name of 255 bytes is saved, and one of 256 fails cleanly', async () => {
  const {receive, list} = await scene()
  await (await receive('n'.repeat(255), 'x')).commit(sha256('x'))
  await expect((await receive('n'.repeat(256), 'x')).commit(sha256('x'))).rejects.toThrow(/ENAMETOOLONG/)
  expect(list()).toEqual(['n'.repeat(255)])
})

test('a symbolic link is replaced, not followed', async () => {
  const {outside, receive, at} = await scene()
  fs.writeFileSync(join(outside, 'precious'), 'untouched')
  fs.symlinkSync(join(outside, 'precious'), at('to-file'))
  fs.symlinkSync(outside, at('to-folder'))
  for (const name of ['to-file', 'to-folder']) {
    await (await receive(name, 'x')).commit(sha256('x'))
    expect(fs.lstatSync(at(name)).isFile()).toBe(true)
  }
  expect(fs.readFileSync(join(outside, 'precious'), 'utf8')).toBe('untouched')
  expect(fs.readdirSync(outside)).toEqual(['inbox', 'precious'])
})

test("a replaced file keeps who may read it, and takes the publisher's execute bit", async () => {
  const {receive, at} = await scene()
  fs.writeFileSync(at('secret'), 'old')
  fs.chmodSync(at('secret'), 0o640)
  await (await receive('secret', 'x', {executable: true})).commit(sha256('x'))
  expect(fs.statSync(at('secret')).mode & 0o7777).toBe(0o750)
  await (await receive('secret', 'x')).commit(sha256('x'))
  expect(fs.statSync(at('secret')).mode & 0o7777).toBe(0o640)
})

test("a sweep removes a subscriber's own drafts alone", async () => {
  const {folder, receive, list} = await scene()
  const [own, other] = [await receive('a', 'x'), await receive('b', 'x', {owner: 'web2'})]
  await folder.sweep('web1')
  await other.commit(sha256('x'))
  expect(list()).toEqual(['b'])
  await own.discard()
})

function reader(file) {
  const opened = file.source({act: (action) => action(0)}).open()
  onTestFinished(() => file.close())
  return () => new Promise((resolve) => opened.read(0, (_now, result) => resolve(result)))
}

test('a file that is replaced while it is sent goes out as it was', async () => {
  const {at} = await scene()
  fs.writeFileSync(at('file'), 'first')
  const read = reader(await OutgoingFile.open(at('file')))
  fs.writeFileSync(at('next'), 'second')
  fs.renameSync(at('next'), at('file'))
  expect([await read(), await read()]).toEqual([{chunk: Buffer.from('first')}, {sha256: sha256('first')}])
})

test.each([
  ['grows', (path) => fs.appendFileSync(path, 'more')],
  ['shrinks', (path) => fs.truncateSync(path, 1)],
  ['is written over', (path) => fs.writeFileSync(path, 'other')],
])('a file that %s while it is sent gets no checksum', async (_how, change) => {
  const {at} = await scene()
  fs.writeFileSync(at('file'), 'first')
  fs.utimesSync(at('file'), 0, 0)
  const read = reader(await OutgoingFile.open(at('file')))
  await read()
  change(at('file'))
  expect(await read()).toMatchObject({code: 'FILE_CHANGED'})
})
