import type {Missing, Receipt} from '../../delivery/outcomes.js'
import {byName} from '../../names.js'
import type {ProbeReport} from './probe.js'

/** With no message to acknowledge, a dead subscriber would pass for `delivered`. A roll call stands in. */
export function needsRollCall({messages, delivered}: Receipt): boolean {
  return messages === 0 && delivered.length > 0
}

/** Moves those that did not answer the roll call from `delivered` to `missing`. */
export function judgeEmptyReceipt(
  receipt: Receipt,
  {responders, elapsedMs}: ProbeReport,
  expect: readonly string[],
): Receipt {
  const answered = new Set(responders.map(({name}) => name))
  const delivered = receipt.delivered.filter((name) => answered.has(name))
  const silent = receipt.delivered.filter((name) => !answered.has(name))
  const enough = delivered.length >= receipt.required && !expect.some((name) => silent.includes(name))
  return {
    ...receipt,
    status: enough ? receipt.status : delivered.length > 0 ? 'partial' : 'undelivered',
    delivered,
    missing: [...receipt.missing, ...silent.map((name): Missing => ({name, reason: 'timeout'}))].sort(byName),
    elapsedMs: Math.round((receipt.elapsedMs + elapsedMs) * 10) / 10,
  }
}
