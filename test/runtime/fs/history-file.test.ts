import {mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {LIMITS} from '../../../src/core/limits.js'
import {HistoryFile} from '../../../src/runtime/fs/history-file.js'

const FIXTURE = readFileSync('test/fixtures/events-v1.jsonl', 'utf8')

const joined = (n) => ({
  event: {type: 'joined', id: `${n}`, member: 'a', instance: 'a'.repeat(32), observer: 'a', wallMs: n},
})
const idsIn = ({archive}) => archive.events.map(({id}) => id)

function fileWith(content) {
  const folder = mkdtempSync(join(tmpdir(), 'muster-history-'))
  onTestFinished(() => rmSync(folder, {recursive: true}))
  const path = join(folder, 'a.jsonl')
  if (content !== undefined) writeFileSync(path, content)
  const warnings = []
  return {path, warnings, open: () => new HistoryFile(path, ({code}) => warnings.push(code))}
}

async function add(file, ...numbers) {
  for (const n of numbers) file.archive.add(joined(n))
  await file.close()
}

test.each([FIXTURE, FIXTURE.replaceAll('\n', '\r\n\r\n')])('version 1 opens whole (%#)', (content) => {
  const {open, warnings} = fileWith(content)
  const [, forgotten, failed, , serviceFailed, ...periods] = FIXTURE.trim().split('\n').map(JSON.parse)
  expect([open().archive.entries(), warnings]).toEqual([[forgotten, failed, serviceFailed, ...periods], []])
})

test('cut at any byte, a file opens in silence, and claims no time whose events it lacks', () => {
  const {path, open, warnings} = fileWith()
  const times = [1_894_000_010_000, 1_894_000_020_000]
  for (let length = 0; length < FIXTURE.length; length++) {
    writeFileSync(path, FIXTURE.slice(0, length))
    const {events, periods} = open().archive
    const claimed = times.filter((time) => periods.some(({toMs}) => toMs >= time))
    expect(events.map(({wallMs}) => wallMs)).toEqual(expect.arrayContaining(claimed))
  }
  expect(warnings).toEqual([])
})

test('what is written after a torn line can be read', async () => {
  const {open, warnings} = fileWith(`${FIXTURE}{"event":{"ty`)
  const file = open()
  await add(file, 1)
  await add(file, 2)
  expect([idsIn(open()), warnings]).toEqual([['5c0ffee1', '5c0ffee2', '1', '2'], []])
})

test('a damaged line is reported, and the time up to the next event no longer counts as witnessed', () => {
  const {open, warnings} = fileWith(FIXTURE.replace('"crashed"', '\0\0\0'))
  const file = open()
  expect([idsIn(file), warnings]).toEqual([['5c0ffee2'], ['STATE_CORRUPT']])
  expect(file.archive.periods.map(({fromMs}) => fromMs)).toEqual([1_894_000_020_000, 1_894_000_020_000])
})

test.each([FIXTURE.replace('"version":1', '"version":2'), 'not a history\n'])(
  'a file that it cannot read is left as it is (%#)',
  async (content) => {
    const {path, open, warnings} = fileWith(content)
    await add(open(), 1)
    expect([readFileSync(path, 'utf8'), warnings]).toEqual([content, ['STATE_UNREADABLE']])
  },
)

test('a full disk gets one warning, and nothing is lost once a write succeeds', async () => {
  const {path, open, warnings} = fileWith()
  const file = open()
  await add(file, 1)
  rmSync(path)
  symlinkSync('/dev/full', path)
  await add(file, 2)
  rmSync(path)
  mkdirSync(path)
  await add(file, 3)
  rmSync(path, {recursive: true})
  await file.close()
  expect([idsIn(open()), warnings]).toEqual([['1', '2', '3'], ['STATE_NOT_SAVED']])
})

test('the file is bounded, and knows what it has forgotten', async () => {
  const {path, open} = fileWith()
  const file = open()
  const batch = LIMITS.eventHistory / 2
  for (let round = 0; round < 6; round++) {
    await add(file, ...Array.from({length: batch}, (_, n) => round * batch + n))
    expect(readFileSync(path, 'utf8').trim().split('\n').length).toBeLessThanOrEqual(2 * LIMITS.eventHistory + 1)
  }
  const {events, forgottenUpToMs} = open().archive
  expect([events.length, events[0].wallMs, forgottenUpToMs]).toEqual([2 * batch, 4 * batch, 4 * batch - 1])
})
