import type {Event, ObservedEvent} from '../core/events.js'

/** An event as users see it. `time` is ISO 8601, by the observer's clock. */
export type ClusterEvent = Event & {readonly time: string; readonly observer: string}

export function toClusterEvent({type, wallMs, id, observer, ...details}: ObservedEvent): ClusterEvent {
  return {type, time: new Date(wallMs).toISOString(), id, observer, ...details} as ClusterEvent
}
