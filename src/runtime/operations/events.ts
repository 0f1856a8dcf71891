import type {EventsQuery} from '../../core/client/event-feeds.js'
import {followEvents as follow, type FollowQuery} from '../../core/client/follow-events.js'
import {readEvents} from '../../core/client/read-events.js'
import type {ObservedEvent} from '../../core/events.js'
import {withClient} from '../client.js'
import {type ClusterEvent, toClusterEvent} from '../event-record.js'
import type {ClusterOptions} from '../setup.js'

export interface EventsOptions extends ClusterOptions, Omit<EventsQuery, 'onWarning'> {}

export interface FollowOptions extends EventsOptions, Pick<FollowQuery, 'onSource'> {
  readonly onEvent: (event: ClusterEvent) => void
}

/** Recent events, oldest first. */
export async function events(options: EventsOptions = {}): Promise<ClusterEvent[]> {
  const history = await withClient(options, (client) =>
    client.perform<ObservedEvent[]>((now, done) => readEvents(client.endpoint, now, options, done)),
  )
  return history.map(toClusterEvent)
}

/** Gives the recent events, then each new one, until `signal` aborts. When its source goes it moves to another. */
export async function followEvents(options: FollowOptions): Promise<void> {
  const query: FollowQuery = {...options, onEvent: (event) => options.onEvent(toClusterEvent(event))}
  try {
    await withClient(options, (client) => client.perform((now, fail) => follow(client.endpoint, now, query, fail)))
  } catch (error) {
    if (!options.signal?.aborted) throw error
  }
}
