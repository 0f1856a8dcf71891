import type {Happening, Observation} from '../core/events.js'

/** An event as users see it. `time` is ISO 8601, by the observer's clock. */
export type ClusterEvent = Happening & {readonly time: string; readonly observer: string}

export function toClusterEvent({type, wallMs, id, observer, ...details}: Observation): ClusterEvent {
  return {type, time: new Date(wallMs).toISOString(), id, observer, ...details} as ClusterEvent
}
