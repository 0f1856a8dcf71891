/** A queue whose items keep the number that they were pushed under. */
export class IndexedQueue<Item> {
  private items: (Item | undefined)[] = []
  private base: number

  constructor(public first = 0) {
    this.base = first
  }

  get end(): number {
    return this.base + this.items.length
  }

  get size(): number {
    return this.end - this.first
  }

  at(index: number): Item | undefined {
    return index < this.first ? undefined : this.items[index - this.base]
  }

  push(item: Item): void {
    this.items.push(item)
  }

  /** `index` is `first` or later. Any numbers that it skips are left empty. */
  put(index: number, item: Item | undefined): void {
    while (this.end < index) this.items.push(undefined)
    this.items[index - this.base] = item
  }

  shift(): Item | undefined {
    const item = this.at(this.first)
    this.dropBefore(this.first + 1)
    return item
  }

  dropBefore(index: number): void {
    for (const stop = Math.min(index, this.end); this.first < stop; this.first++) {
      this.items[this.first - this.base] = undefined
    }
    if (this.first - this.base <= Math.max(32, this.size)) return
    this.items = this.items.slice(this.first - this.base)
    this.base = this.first
  }
}
