import stringWidth from 'string-width'
import {expect, test} from 'vitest'

import {ProgressLine} from '../../src/ui/progress.js'
import {renderReceipt} from '../../src/ui/receipt.js'

const MIB = 2 ** 20

function frame(columns, stragglers) {
  const writes = []
  const line = new ProgressLine({columns, write: (text) => writes.push(text)}, 'file', 0)
  line.update(1000, {bytes: 40 * MIB, sentBytes: 10 * MIB, completedMessages: 0, stragglers})
  return writes[0].slice('\r'.length, -'\x1b[K'.length)
}

test('the bar shows the share, the rate, and who is behind', () => {
  expect(frame(80, [])).toBe('████░░░░░░░░░░░░  25% of 40 MiB  10 MiB/s  3s left')
  expect(frame(80, [{name: 'web2', lagBytes: 3 * MIB}])).toMatch(/10 MiB\/s {2}behind: web2 3 MiB$/)
})

test.each([20, 55, 80])('the bar never wraps at %i columns', (columns) => {
  expect(stringWidth(frame(columns, [{name: '東京'.repeat(40), lagBytes: MIB}]))).toBeLessThan(columns)
})

test("a receipt gives each subscriber one line, whatever a handler's stderr holds", () => {
  const receipt = {
    topic: 'config',
    status: 'partial',
    messages: 1,
    bytes: 2048,
    required: 3,
    delivered: ['web2'],
    missing: [
      {name: 'web1', reason: 'handler-failed', exitCode: 7, stderrTail: 'checking\n\x1b[2Jbad\rline\n'},
      {name: 'web3', reason: 'absent'},
    ],
    elapsedMs: 42,
  }
  expect(renderReceipt(receipt, {header: true, colour: false}).split('\n')).toEqual([
    'NAME  RESULT          DETAIL',
    'web1  handler-failed  exit 7: \\u001b[2Jbad\\rline',
    'web2  delivered       -',
    'web3  absent          was gone before it began',
    'partial: 1 message (2 KiB) on config reached 1 of 3 subscribers in 42ms',
  ])
})
