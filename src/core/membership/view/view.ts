import {byName} from '../../names.js'
import type {Instance} from '../../wire/fields.js'
import type {Delta, MemberEntry, Snapshot, ViewId} from '../../wire/messages/ring-fields.js'

/** One name's entry in two consecutive views. */
export interface Change {
  readonly before: MemberEntry | undefined
  readonly after: MemberEntry | undefined
}

export function isPresent(entry: MemberEntry | undefined): entry is MemberEntry & {state: 'alive' | 'stalled'} {
  return entry?.state === 'alive' || entry?.state === 'stalled'
}

export function isConvicted(entry: MemberEntry | undefined): entry is MemberEntry & {state: 'stalled' | 'failed'} {
  return entry?.state === 'stalled' || entry?.state === 'failed'
}

export function retires(entry: MemberEntry | undefined, instance: Instance): boolean {
  return entry !== undefined && (entry.retired.includes(instance) || entry.unburied.includes(instance))
}

export function sameViewId(a: ViewId, b: ViewId): boolean {
  return a.number === b.number && a.leader === b.leader
}

/** The member list as a leader issued it. Immutable. */
export class View {
  private instances: Map<Instance, MemberEntry> | undefined
  private aliveEntries: readonly MemberEntry[] | undefined
  private bySeniority: readonly MemberEntry[] | undefined

  private constructor(
    readonly stamp: ViewId,
    /** For each earlier leader, its last view that went into this one: a version vector. */
    readonly lineage: readonly ViewId[],
    readonly broker: Instance | null,
    /** By name, in the ring's order. */
    readonly entries: ReadonlyMap<string, MemberEntry>,
  ) {}

  static from({stamp, lineage, broker, entries}: Omit<Snapshot, 'clockMs'>): View {
    return new View(stamp, lineage, broker, inRingOrder(entries))
  }

  get leader(): MemberEntry | undefined {
    return this.find(this.stamp.leader)
  }

  /** In the ring's order. */
  get alive(): readonly MemberEntry[] {
    return (this.aliveEntries ??= [...this.entries.values()].filter(({state}) => state === 'alive'))
  }

  /** The leader, then who would follow it. */
  get succession(): readonly MemberEntry[] {
    const place = ({instance, seniority}: MemberEntry): number => (instance === this.stamp.leader ? -1 : seniority)
    return (this.bySeniority ??= this.alive.toSorted((a, b) => place(a) - place(b)))
  }

  find(instance: Instance): MemberEntry | undefined {
    if (!this.instances) {
      this.instances = new Map()
      for (const entry of this.entries.values()) this.instances.set(entry.instance, entry)
    }
    return this.instances.get(instance)
  }

  isAlive(instance: Instance): boolean {
    return this.find(instance)?.state === 'alive'
  }

  /** Whether that view is this one or went into it. */
  covers({leader, number}: ViewId): boolean {
    const includes = (known: ViewId): boolean => known.leader === leader && known.number >= number
    return number === 0 || includes(this.stamp) || this.lineage.some(includes)
  }

  apply({stamp, lineage = this.lineage, broker, entries, removed}: Delta): View {
    const next = new Map(this.entries)
    for (const entry of entries) next.set(entry.name, entry)
    const ordered = next.size === this.entries.size ? next : inRingOrder([...next.values()])
    for (const name of removed) ordered.delete(name)
    return new View(stamp, lineage, broker, ordered)
  }

  /** Of the given names, or else of all. A name that neither view lists is no change. */
  changesSince(earlier: View, names?: readonly string[]): Change[] {
    return [...new Set(names ?? [...this.entries.keys(), ...earlier.entries.keys()])]
      .map((name) => ({before: earlier.entries.get(name), after: this.entries.get(name)}))
      .filter(({before, after}) => before ?? after)
  }

  snapshot(clockMs: number): Snapshot {
    const {stamp, lineage, broker} = this
    return {stamp, lineage, broker, clockMs, entries: [...this.entries.values()]}
  }
}

function inRingOrder(entries: readonly MemberEntry[]): Map<string, MemberEntry> {
  return new Map(entries.toSorted(byName).map((entry) => [entry.name, entry]))
}
