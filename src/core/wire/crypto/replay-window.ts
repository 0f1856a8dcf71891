const SIZE = 4096

/** Admits each counter of a channel once, in any order within the last `SIZE`. */
export class ReplayWindow {
  private readonly seen = new Uint8Array(SIZE / 8)
  private highest = -1

  admit(counter: number): boolean {
    if (counter <= this.highest - SIZE) return false
    for (let skipped = Math.max(this.highest + 1, counter - SIZE + 1); skipped <= counter; skipped++) {
      this.seen[byteOf(skipped)]! &= ~bitOf(skipped)
    }
    this.highest = Math.max(this.highest, counter)
    if (this.seen[byteOf(counter)]! & bitOf(counter)) return false
    this.seen[byteOf(counter)]! |= bitOf(counter)
    return true
  }
}

function byteOf(counter: number): number {
  return (counter % SIZE) >> 3
}

function bitOf(counter: number): number {
  return 1 << (counter & 7)
}
