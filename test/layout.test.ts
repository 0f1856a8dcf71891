/** @module-tag slow */
import {readdirSync} from 'node:fs'

import {ESLint} from 'eslint'
import tseslint from 'typescript-eslint'
import {expect, test} from 'vitest'

const eslint = new ESLint({overrideConfig: tseslint.configs.disableTypeChecked})

async function brokenRules(filePath, code) {
  const [{messages}] = await eslint.lintText(code, {filePath})
  return messages.filter(({ruleId, fatal}) => fatal || ruleId.includes('no-restricted'))
}

test.each([
  ['src/core/membership/x.ts', "import 'node:dgram'"],
  ['src/core/membership/x.ts', "import {randomBytes} from 'node:crypto'"],
  ['src/core/membership/x.ts', "import '../delivery/y.js'"],
  ['src/core/membership/view/x.ts', "import '../../topics/broker/y.js'"],
  ['src/core/delivery/x.ts', "import '../client/y.js'"],
  ['src/core/node/x.ts', "import '../membership/api.js'"],
  ['src/runtime/x.ts', "import '../cli/y.js'"],
  ['src/core/membership/x.ts', "import '../roles/y.js'"],
  ['src/core/wire/x.ts', "import '../membership/y.js'"],
  ['src/core/roles/x.ts', "import '../../runtime/y.js'"],
  ['src/core/roles/x.ts', 'Math.random()'],
  ['src/core/roles/x.ts', 'Date.now()'],
  ['src/core/roles/x.ts', 'setTimeout(() => {})'],
  ['src/core/roles/x.ts', 'await 1'],
  ['src/runtime/x.ts', "import '../ui/y.js'"],
  ['src/sim/x.ts', "import '../runtime/y.js'"],
  ['src/ui/x.ts', "import {y} from '../commands/y.js'"],
])('%s may not hold: %s', async (path, code) => {
  expect(await brokenRules(path, code)).toMatchObject([{ruleId: expect.stringContaining('no-restricted')}])
})

test.each([
  ['src/core/membership/x.ts', "import '../wire/y.js'"],
  ['src/core/roles/x.ts', "import '../membership/y.js'"],
  ['src/core/delivery/broker/x.ts', "import '../../topics/api.js'"],
  ['src/commands/x.ts', "import '../runtime/y.js'"],
])('%s may hold: %s', async (path, code) => {
  expect(await brokenRules(path, code)).toEqual([])
})

test('no folder under src has more than 20 files', () => {
  const counts = new Map()
  for (const entry of readdirSync('src', {recursive: true, withFileTypes: true})) {
    if (entry.isFile()) counts.set(entry.parentPath, (counts.get(entry.parentPath) ?? 0) + 1)
  }
  expect(counts.size).toBeGreaterThan(10)
  expect([...counts].filter(([, files]) => files > 20)).toEqual([])
})
