import {describe, expect, test} from 'vitest'

import {ReceiptTracker} from '../../../src/core/delivery/publisher/receipt-tracker.js'
import {reasons} from './support.js'

const FULL = {reason: 'write-failed', error: 'full'}

/** `a2` is a second instance of the name `a`. */
const recipients = (present, absent = [], more = {}) => ({
  present: present.map((instance) => ({name: instance[0], instance})),
  missing: absent.map((name) => ({name, reason: 'absent'})),
  require: {percent: 100},
  ...more,
})

function tracking(present, {require, expected = []} = {}) {
  const tracker = new ReceiptTracker(require, expected)
  const completions = []
  tracker.changeBroker(recipients(present), [])
  const conclude = () => tracker.conclude((completion) => completions.push(completion))
  const answer = (names, from, to, lapse) => {
    for (const name of names) tracker.record({name, from, to, lapse})
    conclude()
  }
  /** One more message, which all of these process. */
  const deliver = (instances, set = recipients(instances)) => {
    tracker.setRecipients(set)
    tracker.assign(tracker.assigned + 1)
    answer(
      instances.map(([name]) => name),
      tracker.assigned - 1,
      tracker.assigned,
    )
  }
  const statuses = () => completions.map(({first, count, status}) => [first, count, status])
  return {tracker, answer, deliver, statuses}
}

test('outcomes come in order, split where the answers differ', () => {
  const {tracker, answer, statuses} = tracking(['a', 'b'])
  tracker.assign(5)
  answer(['a'], 0, 5)
  answer(['b'], 3, 5)
  answer(['b'], 2, 3, FULL)
  expect(statuses()).toEqual([])
  answer(['b'], 0, 2)
  expect(statuses()).toEqual([
    [0, 2, 'complete'],
    [2, 1, 'partial'],
    [3, 2, 'complete'],
  ])
  expect(tracker.outcome(false)).toEqual({
    status: 'partial',
    required: 2,
    delivered: ['a'],
    missing: [{name: 'b', ...FULL}],
  })
})

test('the first answer stands, and one for a stranger or an unsent message is ignored', () => {
  const {tracker, answer} = tracking(['a'])
  tracker.assign(1)
  answer(['a'], 0, 1, FULL)
  answer(['a', 'z'], 0, 9)
  expect(tracker.outcome(false)).toMatchObject({status: 'undelivered', missing: [{name: 'a', ...FULL}]})
  expect(tracker.concluded).toBe(1)
})

test('a share concludes a message, which is still kept for the rest', () => {
  const {tracker, answer} = tracking(['a', 'b', 'c'], {require: {percent: 50}})
  tracker.assign(1)
  answer(['a'], 0, 1)
  expect(tracker.concluded).toBe(0)
  answer(['b'], 0, 1)
  expect([tracker.concluded, tracker.firstUndecided, reasons(tracker.outcome(false))]).toEqual([1, 0, {c: 'pending'}])
  answer(['c'], 0, 1)
  expect(tracker.firstUndecided).toBe(1)
})

test('an expected name counts whatever the share', () => {
  const {tracker, answer, statuses} = tracking(['a', 'b'], {require: {count: 1}, expected: ['b']})
  tracker.assign(1)
  answer(['a'], 0, 1)
  expect(statuses()).toEqual([])
  answer(['b'], 0, 1, FULL)
  expect(statuses()).toEqual([[0, 1, 'partial']])
})

describe('one that is there for a part', () => {
  test('is delivered, with that part named', () => {
    const {tracker, deliver} = tracking(['a'])
    for (const present of [
      ['a', 'b'],
      ['a', 'b', 'c'],
      ['a', 'd'],
      ['a', 'd'],
    ])
      deliver(present)
    const {status, delivered} = tracker.outcome(false)
    expect([status, delivered]).toEqual(['complete', ['a', 'b', 'c', 'd']])
    expect(tracker.portionsOf(delivered)).toEqual([
      {name: 'b', first: 0, count: 2},
      {name: 'c', first: 1, count: 1},
      {name: 'd', first: 2, count: 2},
    ])
  })

  test('is missing if it comes back after a hole', () => {
    const {tracker, deliver} = tracking(['a'])
    for (const present of [['a', 'b'], ['a'], ['a', 'b2']]) deliver(present)
    expect(tracker.outcome(false)).toMatchObject({status: 'partial', missing: [{name: 'b', reason: 'left'}]})
  })

  test('has no hole if nothing was sent while it was away', () => {
    const {tracker, deliver} = tracking(['a'])
    deliver(['a', 'b'])
    tracker.setRecipients(recipients(['a']))
    deliver(['a', 'b2'])
    expect([tracker.outcome(false).status, tracker.portionsOf(['a', 'b'])]).toEqual(['complete', []])
  })

  test('is only skipped if it was drained for the rest', () => {
    const {tracker, deliver} = tracking(['a'])
    deliver(['a', 'b'])
    deliver(['a'], recipients(['a'], [], {drained: ['b']}))
    deliver(['a', 'b'])
    expect(tracker.outcome(false)).toEqual({status: 'complete', required: 1, delivered: ['a'], missing: []})
    expect(tracker.skipped).toEqual([{name: 'b', reason: 'drained'}])
  })
})

describe('at a new broker', () => {
  test.each([
    [[], {b: 'failed'}],
    [['b'], {}],
  ])('a name that it lacks stays expected, unless it is among the departed %j', (departed, missing) => {
    const {tracker, deliver} = tracking(['a'])
    deliver(['a', 'b'])
    tracker.changeBroker(recipients(['a']), departed)
    deliver(['a'])
    expect(reasons(tracker.outcome(false))).toEqual(missing)
  })

  test('each is owed what it has not answered for, and an instance named since may see it again', () => {
    const {tracker, answer} = tracking(['a', 'b'])
    tracker.assign(4)
    answer(['a'], 0, 4)
    answer(['b'], 0, 1)
    tracker.resume(6, 0)
    tracker.changeBroker(recipients(['a2', 'b']), [])
    expect(tracker.resume(8, 20)).toMatchObject({
      launched: 4,
      sent: 8,
      owed: [
        {name: 'b', instance: 'b', from: 1, to: 4, doubtBelow: 0},
        {name: 'a', instance: 'a2', from: 4, to: 4, doubtBelow: 6},
      ],
    })
  })

  test('a gap is passed on until its name has answered for something later', () => {
    const {tracker, deliver} = tracking(['a'])
    deliver(['a', 'b'])
    deliver(['a'])
    tracker.noteLeftOut('b', 17)
    expect(tracker.resume(2, 0).leftOut).toEqual([{name: 'b', from: 17}])
    deliver(['a', 'b2'])
    expect(tracker.resume(3, 0).leftOut).toEqual([])
  })
})
