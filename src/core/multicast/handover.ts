import type {Destination, Previous} from './destination.js'
import type {Session} from './session.js'

/** How long the last broker's publishers have to find this one. */
const GRACE_MS = 10_000
const MAX_PUBLISHERS = 4096

/**
 * Finds what a subscriber lost with the last broker. Subscribers are each other's witnesses: if one got further with
 * a publisher than another, and that publisher does not come back to make it up, the other has a gap.
 */
export class Handover {
  dueAtMs = Infinity
  private readonly furthest = new Map<string, {readonly next: number; readonly sequence: number}>()
  private readonly resumed = new Map<string, Session>()

  report(now: number, destination: Destination, previous: Previous): void {
    destination.previous = previous
    for (const [id, next, sequence] of previous.positions) {
      if (next > (this.furthest.get(id)?.next ?? 0)) remember(this.furthest, id, {next, sequence})
    }
    if (this.dueAtMs === Infinity) this.dueAtMs = now + GRACE_MS
  }

  publisherCame(session: Session): void {
    if (session.resume) remember(this.resumed, session.author.id, session)
  }

  publisherWent(now: number, session: Session): void {
    if (session.resume && this.dueAtMs === Infinity) this.dueAtMs = now + GRACE_MS
  }

  /** Returns those that have a gap, each with the sequence number at which it begins. */
  tick(destinations: readonly Destination[]): [Destination, number][] {
    this.dueAtMs = Infinity
    const gaps: [Destination, number][] = []
    for (const destination of destinations) {
      const {previous} = destination
      if (!previous || !this.hasMissed(destination.name, previous)) continue
      gaps.push([destination, previous.sequence])
      destination.previous = undefined
    }
    return gaps
  }

  private hasMissed(name: string, {sequence, behind, positions}: Previous): boolean {
    if (behind && this.resumed.size === 0) return true
    const own = new Map(positions.map(([id, next]) => [id, next]))
    for (const [id, furthest] of this.furthest) {
      const next = own.get(id)
      // A publisher that it never heard counts only if it spoke after the last message that it did hear.
      if (next === undefined ? furthest.sequence < sequence : next >= furthest.next) continue
      const session = this.resumed.get(id)
      if (!session || session.resume?.writtenOff.includes(name)) return true
      if (!session.open && session.launched < furthest.next) return true
    }
    return false
  }
}

function remember<Value>(map: Map<string, Value>, id: string, value: Value): void {
  map.set(id, value)
  if (map.size > MAX_PUBLISHERS) map.delete(map.keys().next().value!)
}
