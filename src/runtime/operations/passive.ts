import {MusterError} from '../../core/errors.js'
import {Roster} from '../../core/membership/roster/roster.js'
import {rosterGroup} from '../../core/wire/address.js'
import type {RosterLists} from '../../core/wire/messages/agent.js'
import {ANNOUNCE} from '../../core/wire/messages/ring.js'
import type {Client} from '../client.js'

/** Builds the two lists from announcements alone. */
export function listen(client: Client, forMs: number, swapMs: number): Promise<RosterLists> {
  const {endpoint} = client
  const {multicast} = endpoint.clusterConfig
  if (!multicast) {
    throw new MusterError('BAD_USAGE', 'Passive listening needs multicast.', [
      'Leave out --passive, or --no-multicast.',
    ])
  }
  return client.perform((startMs, done) => {
    const roster = endpoint.add(new Roster(startMs, swapMs))
    endpoint.network.join(rosterGroup(multicast))
    endpoint.onDatagram(ANNOUNCE, (now, announcement, from) => roster.hear(now, from.instance, announcement))
    endpoint.timers.at(startMs + forMs, (now) => {
      const lists = roster.report(now)
      const mismatch = lists.working.length === 0 && endpoint.lastMismatch
      done(now, mismatch ? MusterError.from(mismatch) : lists)
    })
  })
}
