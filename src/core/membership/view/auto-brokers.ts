import type {Instance} from '../../wire/fields.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'

/** An active one and a standby. */
const BROKERS_WANTED = 2

/**
 * The entries whose role must change, so that two brokers are alive. The leader does this in the very view that
 * reports a death. The role is in the entry itself, so members of level 1 follow it too.
 */
export function assignAutoBrokers(
  entries: readonly MemberEntry[],
  active: readonly (Instance | null)[],
): MemberEntry[] {
  const alive = entries.filter(({state}) => state === 'alive')
  const automatic = alive.filter(({bulletin}) => bulletin.host?.autoBroker)
  const fixed = alive.filter(({role, bulletin}) => role === 'broker' && !bulletin.host?.autoBroker).length
  const brokers = automatic.filter(({role}) => role === 'broker').length
  if (automatic.length === 0 || fixed + brokers === BROKERS_WANTED) return []

  // The active broker keeps its role, however many others there are; then come the standbys, then the longest-standing.
  const incumbent = active.map((instance) => alive.find((entry) => entry.instance === instance)).find(Boolean)
  const rank = (entry: MemberEntry): number => (entry === incumbent ? 0 : entry.role === 'broker' ? 1 : 2)
  automatic.sort((a, b) => rank(a) - rank(b) || a.seniority - b.seniority)
  return automatic.flatMap((entry, place) => {
    const isBroker = place < BROKERS_WANTED - fixed || entry === incumbent
    if (isBroker === (entry.role === 'broker')) return []
    return [{...entry, role: isBroker ? 'broker' : entry.bulletin.topics.length > 0 ? 'subscriber' : 'agent'}]
  })
}
