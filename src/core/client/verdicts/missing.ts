import type {MemberList} from '../../wire/messages/agent.js'

const REMEMBERED_MS = 600_000

/**
 * A source that is cut off or has just started knows few members, and calls them all alive. So whoever drops out of the
 * member list without failing or leaving is remembered for a while.
 */
export class Missing {
  private readonly lastSeenMs = new Map<string, number>()

  constructor(private readonly expected: readonly string[]) {}

  after(now: number, {members, departed}: MemberList): string[] {
    for (const {name} of members) this.lastSeenMs.set(name, now)
    for (const {name} of departed) this.lastSeenMs.delete(name)
    for (const [name, seenMs] of this.lastSeenMs) if (now - seenMs > REMEMBERED_MS) this.lastSeenMs.delete(name)
    const listed = new Set([...members, ...departed.filter(({cause}) => cause !== 'left')].map(({name}) => name))
    return [...new Set([...this.expected, ...this.lastSeenMs.keys()])].filter((name) => !listed.has(name))
  }
}
