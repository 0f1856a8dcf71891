import stringWidth from 'string-width'
import {expect, test} from 'vitest'

import {stabilize} from '../../src/ui/stable.js'
import {renderTable} from '../../src/ui/table.js'

const COLUMNS = [
  {name: 'name', cell: ({name}) => name},
  {name: 'state', cell: ({state}) => state, tone: () => 'good'},
  {name: 'note', cell: ({note}) => note},
  {name: 'secret', cell: () => 's', extra: true},
]
const ROWS = [
  {name: 'web-1', state: 'alive', note: 'a long note '.repeat(10).trim()},
  {name: '名前', state: 'stalled', note: 'two\nlines \u001B[2J'},
]
const table = (display, rows = ROWS, columns = COLUMNS) =>
  renderTable(columns, rows, {header: true, colour: false, ...display}).split('\n')

test.each([12, 20, 40, 80])('a table fits %i columns', (width) => {
  expect(Math.max(...table({width, colour: true}).map((line) => stringWidth(line)))).toBeLessThanOrEqual(width)
})

test('a narrow terminal leaves a spare column out before it cuts the rest, unless that column is asked for', () => {
  const columns = [COLUMNS[0], {...COLUMNS[2], spare: true}, COLUMNS[1]]
  expect(table({width: 40}, ROWS, columns)[1]).toBe('web-1  a long note a long note…  alive')
  expect(table({width: 20}, ROWS, columns)).toEqual(['NAME   STATE', 'web-1  alive', '名前   stalled'])
  expect(table({width: 20, columns: ['name', 'note']}, ROWS, columns)[1]).toBe('web-1  a long note …')
})

test('without a width nothing is cut, and a row stays one line', () => {
  expect(table()).toEqual([
    'NAME   STATE    NOTE',
    `web-1  alive    ${ROWS[0].note}`,
    '名前   stalled  two\\nlines \\u001b[2J',
  ])
})

test('--columns picks and orders, and an unknown one is refused with the choices', () => {
  expect(table({columns: ['secret', 'NAME'], header: false})).toEqual(['s  web-1', 's  名前'])
  expect(() => table({columns: ['nmae']})).toThrow(
    expect.objectContaining({suggestions: ['Choose from name, state, note, secret.']}),
  )
})

test('2,000 rows keep their order and their alignment', () => {
  const rows = Array.from({length: 2000}, (_, index) => ({name: `m${index}`, state: 'alive'}))
  expect(table({header: false}, rows)).toEqual(rows.map(({name}) => `${name.padEnd(5)}  alive  -`))
})

test('--stable keeps types, and never touches who has it or what a user wrote', () => {
  const kept = {delivered: ['a'], missing: [{name: 'b', elapsedMs: 7}], tags: {time: 'noon'}}
  expect(
    stabilize({...kept, rttMs: null, uptimeMs: 5, members: [{address: '127.0.0.1:7421', instance: 'abc'}]}),
  ).toEqual({
    ...kept,
    rttMs: null,
    uptimeMs: 0,
    members: [{address: '127.0.0.1:0', instance: '000'}],
  })
})
