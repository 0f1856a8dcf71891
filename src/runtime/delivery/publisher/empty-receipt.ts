import type {Missing, Receipt} from '../../../core/delivery/receipt.js'
import {byName} from '../../../core/names.js'
import type {Client} from '../../client.js'
import {probeWith} from '../../operations/probe.js'

/** With no message to acknowledge, a dead subscriber would pass for `delivered`. A roll call stands in. */
export async function confirmIfEmpty(
  client: Client,
  receipt: Receipt,
  expect: readonly string[] = [],
): Promise<Receipt> {
  if (receipt.messages > 0 || receipt.delivered.length === 0) return receipt
  const {responders, elapsedMs} = await probeWith(client, {topic: receipt.topic, all: true})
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
