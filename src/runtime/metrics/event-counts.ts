import {EVENT_TYPES} from '../../core/events.js'
import type {Membership} from '../../core/membership/api.js'
import type {Endpoint} from '../../core/node/endpoint.js'

/** Counts a member's events, through all its runs. */
export class EventCounts {
  /** Every type starts at zero, or Prometheus would not see its first rise. */
  readonly byType = new Map<string, number>(EVENT_TYPES.map((type) => [type, 0]))
  readonly restarts = new Map<string, number>()

  watch(endpoint: Endpoint, membership: Membership): void {
    endpoint.onEvent((_now, {type, member}) => {
      this.byType.set(type, this.byType.get(type)! + 1)
      if (type === 'restarted') this.restarts.set(member, (this.restarts.get(member) ?? 0) + 1)
    })
    membership.onChange(() => {
      if (this.restarts.size === 0 || !membership.isSettled()) return
      const departed = new Set(membership.departed().map(({name}) => name))
      for (const name of this.restarts.keys())
        if (!membership.member(name) && !departed.has(name)) this.restarts.delete(name)
    })
  }
}
