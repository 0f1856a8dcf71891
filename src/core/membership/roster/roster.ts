import type {Tickable} from '../../io.js'
import {LIMITS} from '../../limits.js'
import type {Address} from '../../wire/address.js'
import type {Instance, Role} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import type {RosterLists} from '../../wire/messages/agent.js'
import type {ANNOUNCE} from '../../wire/messages/ring.js'

interface RosterEntry {
  readonly name: string
  readonly role: Role
  readonly instance: Instance
  readonly address: Address
  readonly startedAtMs: number
  readonly heardAtMs: number
}

/** The working and listening lists. No timer for each member: an announcement and the swap are both O(1). */
export class Roster implements Tickable {
  private lists = {working: new Map<string, RosterEntry>(), listening: new Map<string, RosterEntry>()}
  private swapAtMs: number

  constructor(
    private readonly startedAtMs: number,
    private readonly swapMs: number,
  ) {
    this.swapAtMs = startedAtMs + swapMs
  }

  hear(now: number, instance: Instance, {name, role, address, uptimeMs}: BodyOf<typeof ANNOUNCE>): void {
    const entry = {name, role, instance, address, startedAtMs: now - uptimeMs, heardAtMs: now}
    for (const list of [this.lists.listening, this.lists.working]) {
      if (list.size < LIMITS.members || list.has(entry.name)) list.set(entry.name, entry)
    }
  }

  /** How long it is since that instance was heard, or since listening began. */
  quietForMs(now: number, {name, instance}: Pick<RosterEntry, 'name' | 'instance'>): number {
    const entry = this.lists.working.get(name)
    return now - (entry?.instance === instance ? entry.heardAtMs : this.startedAtMs)
  }

  report(now: number): RosterLists {
    const describe = (list: Map<string, RosterEntry>): RosterLists['working'] =>
      [...list.values()].map(({startedAtMs, heardAtMs, ...identity}) => ({
        ...identity,
        uptimeMs: Math.round(now - startedAtMs),
        agoMs: Math.round(now - heardAtMs),
      }))
    return {working: describe(this.lists.working), listening: describe(this.lists.listening)}
  }

  tick(now: number): void {
    this.lists = {working: this.lists.listening, listening: new Map()}
    this.swapAtMs = now + this.swapMs
  }

  nextDeadline(): number {
    return this.swapAtMs
  }
}
