import {LIMITS} from '../limits.js'
import type {Endpoint} from '../node/endpoint.js'
import {RecentMap} from '../util/recent-map.js'
import type {TopicEvent} from '../wire/messages/topics.js'

const REMEMBERED_MS = 600_000

/** Emits each topic event once. A subscriber that never got its ADMITTED joins anew, perhaps at another broker. */
export class TopicEvents {
  private readonly seen = new RecentMap<string, true>(REMEMBERED_MS, LIMITS.eventHistory)

  constructor(private readonly endpoint: Pick<Endpoint, 'emit'>) {}

  emit(now: number, topic: string, event: TopicEvent): void {
    if (this.seen.get(now, event.id)) return
    this.seen.set(now, event.id, true)
    this.endpoint.emit(now, {...event, topic})
  }
}
