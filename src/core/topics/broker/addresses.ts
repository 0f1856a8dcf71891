import {createHash} from 'node:crypto'

import {type Address, offsetGroup} from '../../wire/address.js'

// Above the cluster's own group and the roster's. From the default group this stays clear of SSDP's 239.255.255.250.
const FIRST_STEP = 2
const STEPS = 16_384

/** Derived from the names, so that every broker picks the same one, unless another topic is there already. */
export function pickAddress(base: Address, cluster: string, topic: string, taken: (it: Address) => boolean): Address {
  const hash = createHash('sha256').update(`${cluster} ${topic}`).digest().readUInt32BE()
  for (let tries = 0; ; tries++) {
    const address = offsetGroup(base, FIRST_STEP + ((hash + tries) % STEPS))
    if (tries === STEPS || !taken(address)) return address
  }
}
