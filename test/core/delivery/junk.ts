// Somebody without the key, who hears the slices on their way and gets datagrams in ahead of them.
import {SLICE} from '../../../src/core/wire/messages/blocks.js'

/** Ways to alter a true slice. */
export const JUNK = {
  payload: (slice) => ({...slice, payload: Buffer.from(slice.payload).fill(0x55, 0, 8)}),
  'a later slice of the block': (slice) => {
    const isLast = (slice.packet - slice.block.first + 2) * slice.block.sliceBytes > slice.block.bytes
    return isLast ? slice : {...slice, packet: slice.packet + 1}
  },
  'a block far ahead': (slice) => ({
    ...slice,
    packet: slice.packet + 1_000_000,
    block: {...slice.block, first: slice.block.first + 1_000_000},
  }),
  'the next block': (slice) => ({
    ...slice,
    packet: slice.packet + 44,
    block: {...slice.block, first: slice.block.first + 44},
  }),
  flags: (slice) => ({...slice, ask: !slice.ask, spreadMs: 252}),
  'a replay': (slice) => slice,
}

/** Sends the victim what `alter` makes of that share of its slices. Returns a function that ends it. */
export function sendJunk({world, links, broker}, victim, alter, share) {
  return links.addRule(({to, kind, message}) => {
    if (to !== victim.host || message?.type !== SLICE || world.random() >= share) return undefined
    const body = SLICE.decode(Buffer.from(SLICE.encode(alter(message.body))))
    const origin = {
      instance: '',
      address: broker.address,
      adapter: 0,
      group: kind === 'multicast' ? 'a group' : undefined,
    }
    world.clock.after(0, () =>
      victim.run.input((now) => victim.run.protocol.datagram(now, {type: SLICE, body}, origin)),
    )
    return undefined
  })
}
