import {expect, test} from 'vitest'

import {drawFrame} from '../../../src/ui/dashboard/frame.js'
import {toText} from '../../../src/ui/dashboard/line.js'
import {INITIAL_STATE} from '../../../src/ui/dashboard/state.js'
import {healthy} from '../../support/snapshots.js'

const service = (name, more) => ({name, state: 'passing', warning: false, restarts: 0, output: '', ...more})

/** nginx fails on web-2, web-3 is drained, and only the inventory remembers db. */
function withHosts() {
  const snapshot = healthy(4)
  const {members} = snapshot.memberList.value
  const broken = {state: 'failing', output: 'HTTP 500', restarts: 2}
  for (const member of members.slice(1)) {
    const services = [service('disk'), service('nginx', member.name === 'web-2' && broken)]
    member.host = {autoBroker: false, recordVersion: 1, services}
  }
  const hosts = ['db', 'web-1', 'web-2', 'web-3'].map((name) => ({
    name,
    tags: {zone: 'east'},
    topics: [],
    services: name === 'db' ? ['postgres'] : ['disk', 'nginx'],
    drain: name === 'web-3' ? {remainingMs: 600_000, reason: 'new disk'} : null,
  }))
  return {...snapshot, inventory: {value: {hosts, retired: []}, agoMs: 0}}
}

function screen(snapshot, state = {}, colour = false) {
  return drawFrame(snapshot, {...INITIAL_STATE, ...state}, {width: 100, height: 20})
    .map((line) => toText(line, colour))
    .join('\n')
    .replaceAll(/\n{3,}/g, '\n\n')
}

test.each([
  ['hosts with their services, trouble first', {}],
  ['a host', {overlay: {kind: 'member', name: 'web-2'}}],
  ['a host that only the inventory knows', {overlay: {kind: 'member', name: 'db'}}],
  ['the hosts whose service fails', {view: 1, filter: 'failing'}],
])('%s', (_, state) => {
  expect(screen(withHosts(), state)).toMatchSnapshot()
})

test.each(['memberList', 'inventory'])('with a stale %s no host is green', (reading) => {
  const rowOf = (snapshot) => screen(snapshot, {view: 1}, true).match(/.*web-1.*/)[0]
  const snapshot = withHosts()
  expect(rowOf(snapshot)).toContain('\u001B[32m')
  snapshot[reading].stale = 'late'
  expect(rowOf(snapshot)).not.toContain('\u001B[32m')
})
