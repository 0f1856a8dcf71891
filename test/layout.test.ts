import {ESLint} from 'eslint'
import tseslint from 'typescript-eslint'
import {expect, test} from 'vitest'

const eslint = new ESLint({overrideConfig: tseslint.configs.disableTypeChecked})

async function brokenRules(filePath, code) {
  const [{messages}] = await eslint.lintText(code, {filePath})
  return messages.filter(({ruleId, fatal}) => fatal || ruleId.includes('no-restricted'))
}

test.each([
  ['src/core/ring/x.ts', "import 'node:dgram'"],
  ['src/core/ring/x.ts', "import {randomBytes} from 'node:crypto'"],
  ['src/core/ring/x.ts', "import '../roster/y.js'"],
  ['src/core/ring/x.ts', "import '../roles/y.js'"],
  ['src/core/wire/x.ts', "import '../ring/y.js'"],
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
  ['src/core/ring/x.ts', "import '../wire/y.js'"],
  ['src/core/roles/x.ts', "import '../ring/y.js'"],
  ['src/commands/x.ts', "import '../runtime/y.js'"],
])('%s may hold: %s', async (path, code) => {
  expect(await brokenRules(path, code)).toEqual([])
})
