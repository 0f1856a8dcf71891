/** A map that drops the entry written longest ago once it is full. It iterates from that entry on. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  constructor(
    private readonly capacity: number,
    private readonly evicted?: (value: Value) => void,
  ) {
    super()
  }

  override set(key: Key, value: Value): this {
    this.delete(key)
    super.set(key, value)
    if (this.size <= this.capacity) return this
    const [oldestKey, oldest] = this.entries().next().value!
    this.delete(oldestKey)
    this.evicted?.(oldest)
    return this
  }
}
