import {setTimeout as sleep} from 'node:timers/promises'

import {type Failure, MusterError} from '../../core/errors.js'
import {checkLimit} from '../../core/limits.js'
import {type HostAddress, matches, rank, type WantedInterface} from '../../core/network/interface-choice.js'
import type {HostNetwork} from '../../core/network/interface-tracker.js'
import {isSubnet} from '../../core/network/subnet.js'
import {awaitsAddress, interfaceExists, readHostNetwork} from './interfaces.js'

const LINK_POLL_MS = 200

export interface Match {
  readonly wanted: WantedInterface
  /** Best first, and never empty. */
  readonly candidates: readonly HostAddress[]
}

interface Search {
  readonly kind: 'member' | 'client'
  /** The hosts of the seeds. */
  readonly neighbors: readonly string[]
  readonly warn: (warning: Failure) => void
  readonly signal: AbortSignal | undefined
}

/** A client takes the first of `names` that is ready. A member waits for all of them. */
export async function findInterfaces(
  names: readonly string[],
  {kind, neighbors, warn, signal}: Search,
): Promise<Match[]> {
  checkLimit('adapters', names.length, 'The number of interfaces', 'Name fewer with --interface.')
  for (let waiting = false; ; waiting = true) {
    const network = readHostNetwork()
    const all = (names.length > 0 ? names : [undefined]).map((wanted) => {
      const matching = network.addresses.filter((address) => matches(wanted, address))
      return {wanted, candidates: rank(matching, neighbors)}
    })
    const ready = all.filter(({candidates}) => candidates.length > 0)
    const late = all.filter(({candidates}) => candidates.length === 0)
    // Once the wait has begun, a device may also be deleted and made again.
    if (!waiting) for (const {wanted} of late) checkExpected(wanted, network, kind)
    if (kind === 'client' && ready.length > 0) return ready.slice(0, 1)
    if (late.length === 0) return [...new Map(ready.map((match) => [match.candidates[0]!.host, match])).values()]

    const problem = `Interface ${late[0]!.wanted ?? 'lo'} has no link or no IPv4 address`
    const suggestions = ['Check its cable, and `ip address`.']
    if (kind === 'client') throw new MusterError('NO_LINK', `${problem}.`, suggestions)
    if (!waiting) warn({code: 'NO_LINK', message: `${problem}; waiting for it.`, suggestions})
    await sleep(LINK_POLL_MS, undefined, {signal})
  }
}

/** Tells a slip of the pen from an interface that is not ready yet. */
function checkExpected(wanted: WantedInterface, network: HostNetwork, kind: Search['kind']): void {
  const mayBeLeased = kind === 'member' && isSubnet(wanted ?? '') && awaitsAddress(network)
  if (mayBeLeased || interfaceExists(wanted)) return
  const choices = network.addresses.map(({name, cidr}) => `${name} (${cidr})`).join(', ')
  throw new MusterError('UNKNOWN_INTERFACE', `No interface matches "${wanted ?? 'loopback'}".`, [
    `Give --interface a name, IPv4 address or CIDR of this host: ${choices}.`,
  ])
}
