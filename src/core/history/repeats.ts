import type {ObservedEvent} from '../events.js'

/**
 * Tells whether an event is among `known`. A member that starts reports `joined` for all that it finds, which is no
 * news of an instance whose start is known under any type.
 */
export function repeatsOf(known: readonly ObservedEvent[]): (event: ObservedEvent) => boolean {
  const ids = new Set(known.map(({id}) => id))
  const started = new Set(known.filter(({type}) => type === 'restarted').map(({instance}) => instance))
  return ({id, type, instance}) => ids.has(id) || (type === 'joined' && started.has(instance))
}

/** Each event once, where it first stands. */
export function withoutRepeats(events: readonly ObservedEvent[]): ObservedEvent[] {
  const isToldAsRestart = repeatsOf(events.filter(({type}) => type === 'restarted'))
  const seen = new Set<string>()
  return events.filter((event) => {
    if (seen.has(event.id) || (event.type === 'joined' && isToldAsRestart(event))) return false
    seen.add(event.id)
    return true
  })
}
