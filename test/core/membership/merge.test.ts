import fc from 'fast-check'
import {expect, test} from 'vitest'

import {mergeEntry} from '../../../src/core/membership/join/merge.js'
import {firstEntry} from '../../../src/core/membership/view/first-entry.js'

/** Run `old` started before run `new`. */
function run(instance, state = 'alive', more = {}) {
  const identity = {name: 'a', role: 'agent', instance, adapters: [], tags: {}, reborn: false}
  const entry = firstEntry(instance === 'old' ? 0 : 100, identity, {topics: [], keys: [], deaf: false})
  return {...entry, state, cause: state === 'failed' ? 'unreachable' : null, ...more}
}
const retiring = (instance, other) => run(instance, 'alive', {retired: [other], restarts: 1})
const merge = (ours, theirs, probes) => mergeEntry(ours, theirs, ({instance}) => probes[instance], 1000)

// A case that gives no probe results must be decided without them.
// prettier-ignore
test.each([
  ['a newcomer that answers', undefined, run('old'), {old: 'alive'}, {state: 'alive'}],
  ['a newcomer that does not', undefined, run('old'), {old: 'crashed'}, {state: 'failed', cause: 'crashed'}],
  ['a departure that only they know', undefined, run('old', 'left'), {}, {state: 'left'}],
  ['one run that left on their side', run('old'), run('old', 'left'), {}, {state: 'left'}],
  ['one run that left on ours', run('old', 'left'), run('old'), {}, {state: 'left'}],
  ['one run that we gave up, and answers', run('old', 'failed'), run('old', 'alive', {revision: 4}), {old: 'alive'}, {state: 'alive', revision: 5}],
  ['one run that they gave up, and answers', run('old'), run('old', 'failed'), {old: 'alive'}, {state: 'alive'}],
  ['one run that we gave up, and is silent', run('old', 'failed'), run('old'), {old: 'crashed'}, {cause: 'unreachable'}],
  ['one run that they gave up, and is silent', run('old'), run('old', 'failed'), {old: 'crashed'}, {cause: 'unreachable'}],
  ['one run that they saw stall', run('old'), run('old', 'stalled'), {old: 'crashed'}, {state: 'failed', cause: 'crashed'}],
  ['runs that retire each other', retiring('old', 'new'), retiring('new', 'old'), {}, {instance: 'old', state: 'failed', retired: ['new', 'old']}],
  ['a run that ours retired', retiring('old', 'new'), run('new'), {}, {instance: 'old', state: 'alive'}],
  ['a run that retired ours', run('new'), retiring('old', 'new'), {old: 'stalled'}, {instance: 'old', state: 'stalled'}],
  ['twins, ours the older', run('old'), run('new'), {old: 'alive', new: 'alive'}, {instance: 'old', restarts: 0, unburied: ['new']}],
  ['twins, theirs the older', run('new'), run('old'), {old: 'alive', new: 'alive'}, {instance: 'old', restarts: 0, unburied: ['new']}],
  ['a restart', run('old'), run('new'), {old: 'replaced', new: 'alive'}, {instance: 'new', restarts: 1, retired: ['old'], unburied: []}],
  ['an older run that alone answers', run('new'), run('old'), {old: 'alive', new: 'stalled'}, {instance: 'old', restarts: 1, unburied: ['new']}],
  ['two silent runs', run('old'), run('new'), {old: 'crashed', new: 'crashed'}, {instance: 'new', state: 'failed', restarts: 1}],
  ['two departed runs', run('new', 'left'), run('old', 'failed'), {}, {instance: 'new', state: 'left', unburied: ['old']}],
])('%s', (_, ours, theirs, probes, expected) => {
  expect(merge(ours, theirs, probes)).toMatchObject(expected)
  for (const open of Object.keys(probes)) expect(merge(ours, theirs, {...probes, [open]: undefined})).toBeUndefined()
})

test('an entry that holds no news leaves ours as it is, and newer metadata is taken', () => {
  const ours = run('old')
  expect(merge(ours, run('old'), {})).toBe(ours)
  const bulletin = {...ours.bulletin, edition: ours.bulletin.edition + 1, topics: ['news']}
  expect(merge(ours, {...ours, bulletin}, {}).bulletin).toBe(bulletin)
  expect(merge({...ours, bulletin}, ours, {}).bulletin).toBe(bulletin)
})

test('the invariants hold for any two entries', () => {
  const anyEntry = fc
    .tuple(
      fc.constantFrom('old', 'new'),
      fc.constantFrom('alive', 'stalled', 'failed', 'left'),
      fc.boolean(),
      fc.nat(3),
    )
    .map(([instance, state, retiresOther, restarts]) =>
      run(instance, state, {restarts, retired: retiresOther ? [instance === 'old' ? 'new' : 'old'] : []}),
    )
  const anyProbe = fc.constantFrom('alive', 'stalled', 'crashed', 'unreachable', 'replaced', 'left')
  const holds = (ours, theirs, probes) => {
    const merged = merge(ours, theirs, probes)
    const both = [ours, theirs]
    if (merged.state === 'alive') {
      const wasAlive = ours.instance === merged.instance && ours.state === 'alive'
      expect(wasAlive || probes[merged.instance] === 'alive').toBe(true)
      expect(both.some(({instance, state}) => instance === merged.instance && state === 'left')).toBe(false)
      expect(both.flatMap(({retired}) => retired)).not.toContain(merged.instance)
    }
    expect(merged.restarts).toBeGreaterThanOrEqual(Math.max(ours.restarts, theirs.restarts))
    expect(merged.retired).toEqual(expect.arrayContaining(both.flatMap(({retired}) => retired)))
  }
  fc.assert(fc.property(anyEntry, anyEntry, fc.record({old: anyProbe, new: anyProbe}), holds), {seed: 1, numRuns: 2000})
})
