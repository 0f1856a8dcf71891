import {expect, test} from 'vitest'

import {nagiosLine} from '../../src/ui/nagios.js'

test('a Nagios line stays one line with one bar, whatever its text', () => {
  expect(nagiosLine('ok', 'a|b\n\u001b[2Jc', [{label: 'time', value: 1e-7, unit: 's', critical: '2'}])).toBe(
    'MUSTER OK - a¦b [2Jc | time=0s;;2',
  )
})

test('a long text does not crowd out the performance data', () => {
  const line = nagiosLine('critical', 'web-1, '.repeat(1000), [{label: 'missing', value: 1000}])
  expect(line.length).toBeLessThan(1024)
  expect(line).toMatch(/\.\.\. \| missing=1000$/)
})
