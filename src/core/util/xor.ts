/** `target` must be at least as long as `source`. */
export function xorInto(target: Uint8Array, source: Uint8Array): void {
  // A DataView reads words at any alignment, which a packet inside a larger buffer does not have.
  const into = new DataView(target.buffer, target.byteOffset, target.length)
  const from = new DataView(source.buffer, source.byteOffset, source.length)
  const {length} = source
  let at = 0
  for (; at + 4 <= length; at += 4) into.setInt32(at, into.getInt32(at, true) ^ from.getInt32(at, true), true)
  for (; at < length; at++) target[at]! ^= source[at]!
}
