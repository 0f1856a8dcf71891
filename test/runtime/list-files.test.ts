import {chmodSync, readdirSync, statSync} from 'node:fs'
import {join} from 'node:path'

import {describe, expect, test} from 'vitest'

import {readExpected} from '../../src/runtime/expect.js'
import {findKeyFile, generateKey, readKeys} from '../../src/runtime/fs/key-file.js'
import {newCluster} from '../support/cluster.js'

const AS_SAVED = {
  clean: (lines) => `${lines.join('\n')}\n`,
  'with no last newline': (lines) => lines.join('\n'),
  'with CRLF': (lines) => `${lines.join('\r\n')}\r\n`,
  'with a byte-order mark': (lines) => `\ufeff${lines.join('\n')}\n`,
  'with empty lines and stray spaces': (lines) => `\n  ${lines.join(' \t\n\n ')}\u00a0\n \n`,
  'with comments': (lines) => `# about\n${lines.join('  # why\n')}\n#${lines[0]}x\n`,
}

describe.each(Object.entries(AS_SAVED))('a file %s', (_, save) => {
  test('gives its keys in order', async () => {
    const keys = [generateKey(), generateKey()]
    const read = await readKeys(newCluster().write('key', save(keys)), expect.unreachable)
    expect(read.map((key) => key.toString('base64'))).toEqual(keys)
  })

  test('gives its expected names', async () => {
    const names = ['web-1', 'db/broker', 'zürich#2']
    expect(await readExpected(`@${newCluster().write('names', save(names))}`)).toEqual(names)
  })
})

test.each([
  ['an empty file', '# nobody\n\n', 'EMPTY_EXPECT', /names nobody/],
  ['two words on a line', 'web1\nweb2 web3\n', 'BAD_NAME', /line 2: "web2 web3"/],
  ['UTF-16', Buffer.from('\ufeffweb1\n', 'utf16le'), 'UNREADABLE_FILE', /not UTF-8/],
])('--expect refuses %s', async (_, content, code, message) => {
  const refusal = readExpected(`@${newCluster().write('names', content)}`)
  await expect(refusal).rejects.toMatchObject({code, message: expect.stringMatching(message)})
})

test.each(['', ' , '])('--expect "%s" is an error, not a yes', async (text) => {
  await expect(readExpected(text)).rejects.toMatchObject({code: 'EMPTY_EXPECT'})
})

test('a damaged key is refused by its line, and not quoted', async () => {
  const damaged = generateKey().slice(1)
  const error = await readKeys(newCluster().write('key', `${generateKey()}\n\n${damaged}\n`), () => {}).catch((e) => e)
  expect(error.message).toMatch(/^Line 3 of the key file/)
  expect(JSON.stringify(error)).not.toContain(damaged.slice(0, 8))
})

test('a key file that others can read gets a warning', async () => {
  const {keyFile} = newCluster()
  const warnings = []
  chmodSync(keyFile, 0o644)
  await readKeys(keyFile, (warning) => warnings.push(warning))
  expect(warnings).toMatchObject([{code: 'KEY_EXPOSED', suggestions: [`chmod 600 ${keyFile}`]}])
})

test('those that make a missing key at once all get the same one, private to the user', async () => {
  const folder = join(newCluster().dir, 'new')
  const warnings = []
  const read = async () =>
    (
      await readKeys(
        await findKeyFile(join(folder, 'key'), true, (warning) => warnings.push(warning)),
        expect.unreachable,
      )
    )[0].toString('hex')
  expect(new Set(await Promise.all(Array.from({length: 30}, read))).size).toBe(1)
  expect(statSync(join(folder, 'key')).mode & 0o777).toBe(0o600)
  expect(readdirSync(folder)).toEqual(['key'])
  expect(warnings[0]).toMatchObject({code: 'KEY_MADE', message: expect.stringContaining(folder)})
})

test('off loopback a missing key is an error that says how to make and share one', async () => {
  await expect(findKeyFile(join(newCluster().dir, 'none'), false)).rejects.toMatchObject({
    code: 'NO_KEY',
    suggestions: [expect.stringContaining('muster keygen'), expect.stringContaining('every host')],
  })
})
