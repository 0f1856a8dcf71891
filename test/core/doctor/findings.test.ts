import {expect, test} from 'vitest'

import {THIS_HOST} from '../../../src/core/doctor/evidence.js'
import {memberFindings} from '../../../src/core/doctor/member-findings.js'
import {pathFindings} from '../../../src/core/doctor/path-findings.js'

/** A healthy doctor and members a, b and c, for `spoil` to change. */
function findingsAfter(spoil) {
  const [doctor, a, b, c] = [THIS_HOST, 'a', 'b', 'c'].map((name, index) => ({
    name,
    address: `198.18.0.${index + 1}:7421`,
    hostInfo: {version: '1.0.0', multicast: '239.1.1.1:7420', keys: ['k1'], receiveBufferBytes: 212_992, overflows: 0},
    echo: {rttMs: 1, clockOffsetMs: 0},
  }))
  const participants = [doctor, a, b, c]
  const paths = participants.flatMap((from) =>
    participants
      .filter((to) => to !== from)
      .map((to) => ({from, to, multicast: true, udp: true, tcp: true, sent: 8, heard: 8})),
  )
  spoil({a, b, c, paths})
  const evidence = {
    doctor,
    members: [a, b, c],
    paths,
    views: new Map(),
    brokerless: new Set(),
    mismatches: [],
    wantedBufferBytes: 4_194_304,
  }
  return [...memberFindings(evidence), ...pathFindings(evidence)].map(
    ({message, suggestions}) => `${message} ${suggestions[0]}`,
  )
}

test.each([
  ['stock buffers that have never overflowed', () => {}],
  ['a key that is being rotated', ({a}) => a.hostInfo.keys.push('k2')],
  ['one lost probe', ({paths}) => paths[0].heard--],
  ['an offset within the round trip', ({a}) => (a.echo = {rttMs: 900, clockOffsetMs: 1400})],
  ['a member without multicast', ({a}) => (a.hostInfo.multicast = null)],
])('%s: no finding', (_, spoil) => expect(findingsAfter(spoil)).toEqual([]))

test.each([
  [/a was granted .* dropped 12 .*rmem_max=4194304/, ({a}) => (a.hostInfo.overflows = 12)],
  [/clock of b is 90.0 s behind/, ({b}) => (b.echo.clockOffsetMs = -90_000)],
  [/1.0.0 at this host, a and b; 1.1.0 at c/, ({c}) => (c.hostInfo.version = '1.1.0')],
  [/key k2 is used by a, and missing at this host, b and c/, ({a}) => a.hostInfo.keys.unshift('k2')],
  [/Multicast groups differ/, ({a}) => (a.hostInfo.multicast = '239.1.1.2:7420')],
  [/9 of 24 UDP probes to b/, ({b, paths}) => paths.forEach((path) => path.to === b && (path.heard = 5))],
  [
    /UDP is blocked from c to this host, a and b;/,
    ({c, paths}) => paths.forEach((path) => (path.udp = path.from !== c)),
  ],
])('one finding: %s', (said, spoil) => expect(findingsAfter(spoil)).toEqual([expect.stringMatching(said)]))
