/** Forgets entries that have gone unused for one to two periods, or sooner when it is full. No timer, O(1). */
export class RecentMap<Key, Value> {
  private young = new Map<Key, Value>()
  private old = new Map<Key, Value>()
  private ageAtMs = -Infinity

  constructor(
    private readonly periodMs: number,
    private readonly generationSize: number,
  ) {}

  get(now: number, key: Key): Value | undefined {
    if (now >= this.ageAtMs) this.age(now)
    const young = this.young.get(key)
    if (young !== undefined) return young
    const old = this.old.get(key)
    if (old !== undefined) this.set(now, key, old)
    return old
  }

  set(now: number, key: Key, value: Value): void {
    if (this.young.size >= this.generationSize) this.age(now)
    this.young.set(key, value)
  }

  private age(now: number): void {
    this.old = this.young
    this.young = new Map()
    this.ageAtMs = now + this.periodMs
  }
}
