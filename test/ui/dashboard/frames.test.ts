import fc from 'fast-check'
import stringWidth from 'string-width'
import {describe, expect, test} from 'vitest'

import {judgeHealth} from '../../../src/core/client/verdicts/health.js'
import {Missing} from '../../../src/core/client/verdicts/missing.js'
import {drawFrame} from '../../../src/ui/dashboard/frame.js'
import {toText} from '../../../src/ui/dashboard/line.js'
import {INITIAL_STATE, press} from '../../../src/ui/dashboard/state.js'
import {healthy, member, troubled} from '../../support/snapshots.js'

const GREEN = '\u001B[32m'
const NAMED_KEYS = ['return', 'escape', 'tab', 'downArrow', 'pageDown', 'delete']

function after(snapshot, keys, state = INITIAL_STATE) {
  const effects = []
  for (const key of keys) {
    const [next, effect] = NAMED_KEYS.includes(key)
      ? press(state, snapshot, '', {[key]: true})
      : press(state, snapshot, key)
    state = next
    if (effect) effects.push(effect)
  }
  return {state, effects}
}

function screen(snapshot, keys = [], {width = 80, height = 24, colour = false, state} = {}) {
  return drawFrame(snapshot, after(snapshot, keys, state).state, {width, height})
    .map((line) => toText(line, colour))
    .join('\n')
}

test.each([
  ['overview', []],
  ['members', ['2']],
  ['topics', ['3']],
  ['events', ['4']],
  ['ring', ['5']],
  ['lists', ['6']],
  ['member', ['j', 'return']],
  ['topic', ['tab', 'return']],
  ['help', ['?']],
])('the %s view, which needs no colour to show trouble', (_, keys) => {
  expect(screen(troubled(), keys).replace(/\n{3,}/, '\n\n')).toMatchSnapshot()
})

test('any keys at any size give a frame that fits, whatever the names hold', () => {
  const snapshots = [
    healthy(),
    troubled(200),
    {...healthy(), memberList: {agoMs: 0}, topics: {agoMs: 0}, roster: {agoMs: 0}},
  ]
  snapshots[1].memberList.value.members.push(
    member('名前'.repeat(40), {state: 'stalled', tags: {note: '\u001B[2J\n👩‍👩‍👧'}}),
  )
  const keys = fc.array(fc.constantFrom(...NAMED_KEYS, ...'123456jkG/?rw'), {maxLength: 6})
  fc.assert(
    fc.property(
      fc.constantFrom(...snapshots),
      keys,
      fc.integer({min: 1, max: 220}),
      fc.integer({min: 1, max: 60}),
      (snapshot, pressed, width, height) => {
        const lines = screen(snapshot, pressed, {width, height}).split('\n')
        expect(lines).toHaveLength(height)
        expect(lines.filter((line) => stringWidth(line) > width || /\p{Cc}/u.test(line))).toEqual([])
      },
    ),
    {seed: 7, numRuns: 300},
  )
})

test('among 200 members, trouble is on the first rows', () => {
  expect(screen(troubled(200)).split('\n').slice(4, 6)).toEqual([
    expect.stringMatching(/db +✗ failed/),
    expect.stringMatching(/web-2 +↻ restarted/),
  ])
})

test('a narrow heading keeps the range of rows whole', () => {
  expect(screen(healthy(200), ['6']).split('\n')[2]).toMatch(/1-19 of 200 ─ │.* 1-19 of 199 ─$/)
})

describe('the top line', () => {
  test.each([
    ['ok', '3 members alive', () => {}],
    ['ok', '3 members alive', ({memberList}) => memberList.value.departed.push(member('old', {cause: 'left'}))],
    ['critical', 'db failed', ({memberList}) => memberList.value.departed.push(member('db', {cause: 'unreachable'}))],
    ['critical', 'db missing', ({missing}) => missing.push('db')],
    ['critical', 'no broker', ({memberList}) => (memberList.value.broker = null)],
    ['critical', 'no answer from the broker, broker', ({topics}) => (topics.stale = 'late')],
    ['critical', 'nobody answers on deploys', ({topics}) => (topics.value[0].status = 'idle')],
    ['critical', 'web-1 cut off from deploys', ({topics}) => topics.value[0].cutOff.push('web-1')],
    ['warning', 'below quorum on deploys', ({topics}) => (topics.value[0].quorum = 9)],
    ['warning', 'web-1 stalled', ({memberList}) => (memberList.value.members[1].state = 'stalled')],
    ['warning', 'web-1 just restarted', ({memberList}) => memberList.value.members[1].restartsAgoMs.push(500)],
    [
      'warning',
      'web-1 restarting again and again',
      ({memberList}) => memberList.value.members[1].restartsAgoMs.push(5, 50, 500),
    ],
    ['warning', 'adapter down at web-1', ({memberList}) => (memberList.value.members[1].adapters[0].up = false)],
    ['warning', 'web-9 not subscribed', ({topics}) => topics.value[0].absent.push('web-9')],
    ['warning', 'packet loss at web-1', ({topics}) => (topics.value[0].subscribers[0].loss = 0.3)],
    ['unknown', 'Asking the broker, broker…', ({topics}) => delete topics.value],
  ])('is %s: %s', (status, reason, change) => {
    const snapshot = healthy()
    change(snapshot)
    const health = judgeHealth(snapshot)
    expect([health.status, health.reasons[0]]).toEqual([status, reason])
  })

  test('stale data is marked, and has no green in it', () => {
    const snapshot = healthy()
    expect(screen(snapshot, [], {colour: true})).toContain(GREEN)
    snapshot.memberList.stale = snapshot.topics.stale = 'late'
    expect(screen(snapshot)).toMatch(/STALE.*Members \(stale\).*Topics \(stale\)/s)
    expect(screen(snapshot, [], {colour: true})).not.toContain(GREEN)
  })

  test('a source that knows fewer members does not hide the rest', () => {
    const missing = new Missing(['never-came'])
    const [a, b, c] = ['a', 'b', 'c'].map((name) => member(name))
    missing.after(0, {members: [a, b, c], departed: []})
    expect(missing.after(1000, {members: [a], departed: [{...c, cause: 'left'}]})).toEqual(['never-came', 'b'])
    expect(missing.after(2000, {members: [a, b], departed: []})).toEqual(['never-came'])
  })
})

describe('keys', () => {
  test('a restart needs a yes', () => {
    expect(after(healthy(), ['j', 'r', 'return', 'r', 'n', 'r', 'escape']).effects).toEqual([])
    expect(after(healthy(), ['j', 'r', 'y']).effects).toEqual([
      {action: 'restart', subject: {kind: 'member', name: 'web-1'}},
    ])
  })

  test('the cursor stays on its member when trouble sorts above it', () => {
    const {state} = after(healthy(), ['j'])
    expect(screen(troubled(), [], {state})).toMatch(/^› web-1 /m)
  })

  test('what is typed into the filter is no command', () => {
    const keys = [...'2/qpr', 'delete', 'delete', 'delete', ...'WEB-19 alive', 'return']
    expect(after(healthy(200), keys).effects).toEqual([])
    expect(screen(healthy(200), keys).match(/web-\d+/g)).toHaveLength(11)
  })

  test('p probes what is under the cursor', () => {
    expect(after(healthy(), ['tab', 'p']).effects).toEqual([
      {action: 'probe', subject: {kind: 'topic', name: 'deploys'}},
    ])
  })
})
