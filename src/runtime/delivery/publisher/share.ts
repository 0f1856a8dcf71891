import {MusterError} from '../../../core/errors.js'
import {parseShare, type Share} from '../../../core/quantities.js'

/** A number of subscribers, or a percentage of those expected. */
export type Requirement = number | `${number}%`

export function requiredShare(requirement: Requirement | string): Share {
  const share = parseShare(String(requirement))
  if (share) return share
  throw new MusterError('BAD_USAGE', `"${requirement}" is not a share of the subscribers.`, [
    'Require a percentage above 0 and up to 100, like 90%, or a count from 1 up, like 3.',
  ])
}
