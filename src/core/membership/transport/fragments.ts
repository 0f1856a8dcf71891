import {RecentMap} from '../../util/recent-map.js'
import type {Instance} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import type {FRAGMENT} from '../../wire/messages/ring.js'

type Fragment = BodyOf<typeof FRAGMENT>

/** Past this, a burst would overrun a small receive buffer, and a stream does better. */
const MAX_FRAGMENTS = 32
const FRAGMENT_HEADER_BYTES = 48
const KEEP_MS = 2000
const MAX_UNFINISHED = 256

/** Cuts a long message into datagrams, and joins those of others. A lost piece loses the message. */
export class Fragments {
  private readonly unfinished = new RecentMap<string, Map<number, Uint8Array>>(KEEP_MS, MAX_UNFINISHED)
  private lastId = 0

  /** Undefined if the message is too long for this. */
  split(message: Buffer<ArrayBuffer>, maxBodyBytes: number): Fragment[] | undefined {
    const size = maxBodyBytes - FRAGMENT_HEADER_BYTES
    const count = Math.ceil(message.length / size)
    if (count > MAX_FRAGMENTS) return undefined
    const id = ++this.lastId
    return Array.from({length: count}, (_, index) => ({
      id,
      index,
      count,
      bytes: message.subarray(index * size, (index + 1) * size),
    }))
  }

  /** Returns the message when its last piece has come. */
  join(now: number, sender: Instance, {id, index, count, bytes}: Fragment): Buffer | undefined {
    if (count > MAX_FRAGMENTS || index >= count) return undefined
    const key = `${sender} ${id} ${count}`
    const pieces = this.unfinished.get(now, key) ?? new Map<number, Uint8Array>()
    this.unfinished.set(now, key, pieces.set(index, Buffer.from(bytes)))
    if (pieces.size < count) return undefined
    const message = Buffer.concat(Array.from({length: count}, (_, at) => pieces.get(at)!))
    pieces.clear()
    return message
  }
}
