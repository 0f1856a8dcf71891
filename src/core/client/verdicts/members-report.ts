import type {FailureCause} from '../../events.js'
import type {Role} from '../../wire/fields.js'
import type {Status} from './status.js'

export type ListKind = 'ring' | 'working' | 'listening'

interface Listed {
  readonly name: string
  readonly role: Role
  readonly address: string
  readonly instance: string
  readonly restarts: number
  readonly tags: Readonly<Record<string, string>>
  readonly topics: readonly string[]
  /** Fingerprints of the keys that it accepts; it sends with the first. */
  readonly keys: readonly string[]
  readonly adapters: readonly {readonly name: string; readonly address: string; readonly up: boolean}[]
  /** A fault of its host that it has reported, such as "out of file descriptors". */
  readonly trouble?: string
  /** Its release of muster, and what that can do on the wire. Each is null when it could not be learnt. */
  readonly version: string | null
  readonly level: number | null
}

export interface ListedMember extends Listed {
  /**
   * The working and listening lists are unchecked, so they can still hold one that has `failed` or `left`, or a run that is
   * `unknown` to the ring.
   */
  readonly state: 'alive' | 'stalled' | 'failed' | 'left' | 'unknown'
  readonly uptimeMs: number
  /** On the working and listening lists: since its last announcement. */
  readonly agoMs?: number
}

export interface DepartedMember extends Listed {
  readonly state: 'failed' | 'left'
  readonly cause: FailureCause | 'left'
  readonly agoMs: number
}

export interface MissingMember {
  readonly name: string
  /** `timeout`: it is stalled. */
  readonly reason: 'absent' | 'left' | 'timeout'
  readonly cause?: FailureCause
}

export interface MembersReport {
  readonly cluster: string
  readonly list: ListKind
  /** Who answered. This and the next four are null for a passive listener. */
  readonly from: string | null
  readonly view: {readonly leader: string; readonly number: number} | null
  readonly leader: string | null
  readonly broker: string | null
  /** The cluster's level: the lowest of its members'. */
  readonly level: number | null
  /** Sorted by name, which is also the ring's order: each sends heartbeats to the next. */
  readonly members: readonly ListedMember[]
  readonly departed: readonly DepartedMember[]
  readonly missing: readonly MissingMember[]
  /** Present when the member that answered has reason to think that it sees only a part of the cluster. */
  readonly isolation?: string
  /** Whether the conditions given (`expect`, `min`, `maxRestarts`) hold. */
  readonly status: Status
  /** Each condition that does not hold, in words. */
  readonly problems: readonly string[]
}
