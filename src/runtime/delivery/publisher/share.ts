import type {Share} from '../../../core/delivery/receipt.js'
import {MusterError} from '../../../core/errors.js'

/** A number of subscribers, or a percentage of those expected. */
export type Requirement = number | `${number}%`

export function parseShare(requirement: Requirement | string): Share {
  const [, digits, percentSign] = /^(\d+(?:\.\d+)?)(%?)$/.exec(String(requirement)) ?? []
  const value = Number(digits)
  if (percentSign && value > 0 && value <= 100) return {percent: value}
  if (!percentSign && Number.isSafeInteger(value) && value > 0) return {count: value}
  throw new MusterError('BAD_USAGE', `"${requirement}" is not a share of the subscribers.`, [
    'Require a percentage above 0 and up to 100, like 90%, or a count from 1 up, like 3.',
  ])
}
