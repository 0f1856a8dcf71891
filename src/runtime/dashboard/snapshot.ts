import type {MemberList, RosterLists} from '../../core/wire/messages/agent.js'
import type {ClusterEvent} from '../event-record.js'
import type {TopicSummary} from '../operations/topic-admin.js'

/** The last answer to a question that is asked again and again. */
export interface Reading<Value> {
  readonly value?: Value
  readonly agoMs: number
  /** Why the value may be out of date, or why there is none. Without it, the value is fresh or the first is awaited. */
  readonly stale?: string
}

export interface TopicReading extends TopicSummary {
  /** Bytes a second, one sample a second, oldest first. */
  readonly rates: readonly number[]
}

/** All that the dashboard shows at one moment. */
export interface Snapshot {
  readonly cluster: string
  readonly memberList: Reading<MemberList>
  /** Names that should be there, and that the roll lists neither as members nor as failed. */
  readonly missing: readonly string[]
  readonly topics: Reading<readonly TopicReading[]>
  readonly roster: Reading<RosterLists & {readonly from: string}>
  /** Newest first. */
  readonly events: readonly ClusterEvent[]
}

/** What a key asked for, in a sentence. */
export interface Outcome {
  readonly good: boolean
  readonly text: string
}

/** What the dashboard needs of a cluster. */
export interface Feed {
  snapshot(): Snapshot
  /** Returns a function that removes the listener. */
  subscribe(listener: () => void): () => void
}

/** What its keys can do to one. */
export interface Actions {
  probeTopic(topic: string): Promise<Outcome>
  probeMember(member: string): Promise<Outcome>
  restart(member: string): Promise<Outcome>
}
