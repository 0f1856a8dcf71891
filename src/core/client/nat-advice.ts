import type {Receipt} from '../delivery/outcomes.js'
import {MusterError} from '../errors.js'
import type {Endpoint} from '../node/endpoint.js'
import {natFailure} from '../node/nat.js'
import type {Done} from '../node/rpc.js'
import {LIST_ACQUAINTANCES} from '../wire/messages/doctor.js'
import {askAnyMember} from './ask.js'

const NAMED_AT_MOST = 5

/** Passes the receipt on, after a warning for each subscriber that timed out and is known to be behind NAT. */
export function adviseOnNat(endpoint: Endpoint, now: number, receipt: Receipt, done: Done<Receipt>): void {
  const silent = new Set(receipt.missing.filter(({reason}) => reason === 'timeout').map(({name}) => name))
  if (silent.size === 0) return done(now, receipt)
  askAnyMember(endpoint, now, {type: LIST_ACQUAINTANCES, question: {}}, (at, answer) => {
    const known = answer instanceof MusterError ? [] : answer.acquaintances
    const warnings = known.flatMap(({name, address, seenFrom}) =>
      seenFrom && silent.has(name) ? [natFailure(name, address, seenFrom)] : [],
    )
    for (const warning of warnings.slice(0, NAMED_AT_MOST)) endpoint.environment.output.warning(warning)
    done(at, receipt)
  })
}
