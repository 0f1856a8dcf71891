// Messages in a row, each after its length. A length is written seven bits a byte, lowest first.
export const MAX_LENGTH_BYTES = 4

/** Returns where the next one goes. */
export function writePayload(target: Buffer, start: number, payload: Uint8Array): number {
  let at = start
  let rest = payload.length
  for (; rest >= 0x80; rest >>>= 7) target[at++] = 0x80 | (rest & 0x7f)
  target[at++] = rest
  target.set(payload, at)
  return at + payload.length
}

/** Steps through packed messages without allocating. */
export class PayloadCursor {
  start = 0
  end = 0

  constructor(private readonly packed: Buffer) {}

  /** False at the end, and at a message that is cut short. */
  next(): boolean {
    const {packed} = this
    let length = 0
    for (let at = this.end, shift = 0; at < packed.length && shift < 7 * MAX_LENGTH_BYTES; shift += 7) {
      const byte = packed[at++]!
      length |= (byte & 0x7f) << shift
      if (byte >= 0x80) continue
      if (at + length > packed.length) return false
      this.start = at
      this.end = at + length
      return true
    }
    return false
  }
}

/** Undefined unless `packed` holds whole messages and nothing else. */
export function measurePayloads(packed: Buffer): {count: number; payloadBytes: number} | undefined {
  const cursor = new PayloadCursor(packed)
  let count = 0
  let payloadBytes = 0
  for (; cursor.next(); count++) payloadBytes += cursor.end - cursor.start
  return cursor.end === packed.length ? {count, payloadBytes} : undefined
}

export function splitPayloads(packed: Buffer): Buffer[] {
  const payloads: Buffer[] = []
  for (const cursor = new PayloadCursor(packed); cursor.next();) {
    payloads.push(packed.subarray(cursor.start, cursor.end))
  }
  return payloads
}
