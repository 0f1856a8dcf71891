export interface Contender {
  readonly priority: number
  /** Sends one packet or one run of them, if it can, and returns its size. */
  sendOne(now: number): number
}

interface Level<Topic> {
  readonly priority: number
  /** In the order of their turns. */
  readonly ready: Set<Topic>
  /** Bytes sent, divided by the level's weight. */
  used: number
}

const TYPICAL_PACKET_BYTES = 1400

/**
 * Shares the link between topics by weighted fair queuing. Each priority level weighs twice the one below it, so a
 * higher one goes first and gets more, and a lower one always gets its part. Topics of one level take turns.
 */
export class Scheduler<Topic extends Contender> {
  private readonly levels = new Map<number, Level<Topic>>()
  private readonly waiting = new Map<Topic, Level<Topic>>()
  private virtualTime = 0

  get isIdle(): boolean {
    return this.waiting.size === 0
  }

  contenders(): Iterable<Topic> {
    return this.waiting.keys()
  }

  offer(contender: Topic): void {
    const {priority} = contender
    if (this.waiting.get(contender)?.priority === priority) return
    this.withdraw(contender)
    const level = this.levels.get(priority) ?? {priority, ready: new Set<Topic>(), used: 0}
    this.levels.set(priority, level)
    // A level earns no credit while it has nothing to send.
    if (level.ready.size === 0) level.used = Math.max(level.used, this.virtualTime)
    level.ready.add(contender)
    this.waiting.set(contender, level)
  }

  withdraw(contender: Topic): void {
    this.waiting.get(contender)?.ready.delete(contender)
    this.waiting.delete(contender)
  }

  /** Gives one turn, and returns the bytes sent. A contender with nothing to send drops out until it is offered again. */
  turn(now: number): number {
    let level: Level<Topic> | undefined
    let least = Infinity
    for (const other of this.levels.values()) {
      if (other.ready.size === 0) continue
      least = Math.min(least, other.used)
      if (!level || finishOf(other) < finishOf(level)) level = other
    }
    const contender = level?.ready.values().next().value
    if (!level || !contender) return 0
    this.virtualTime = least
    const bytes = contender.sendOne(now)
    level.used += bytes / 2 ** level.priority
    if (bytes === 0) this.withdraw(contender)
    else if (level.ready.size > 1) {
      level.ready.delete(contender)
      level.ready.add(contender)
    }
    return bytes
  }
}

function finishOf({used, priority}: Level<unknown>): number {
  return used + TYPICAL_PACKET_BYTES / 2 ** priority
}
