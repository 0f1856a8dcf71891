import type {Origin} from '../../io.js'
import {natFailure} from '../../node/nat.js'
import type {Endpoint} from '../../node/endpoint.js'
import {hostOf} from '../../wire/address.js'
import {HEARTBEAT, SEEN_FROM} from '../../wire/messages/ring.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Ring} from '../ring.js'
import {silenceMs, type Timing} from '../timing.js'
import {levelOf} from '../view/release.js'

const LEVEL_THAT_LISTENS = 2
/** Longer than it takes to replace a dead upstream neighbour. */
const SILENCES_TO_CONCLUDE = 3

/**
 * Finds out that this member is behind NAT: its neighbour sees its heartbeats come from a host that it does not list,
 * and no heartbeat arrives at the address that it does list. Translation alone does no harm.
 */
export function attachNatDetector(
  endpoint: Pick<Endpoint, 'environment' | 'instance' | 'network' | 'onDatagram'>,
  {store, report}: Ring,
  timing: Timing,
): void {
  let tellAtMs = -Infinity
  let translatedSinceMs: number | undefined

  const tellIfTranslated = (now: number, from: Origin): void => {
    const sender = store.view.find(from.instance)
    const host = hostOf(from.address)
    if (!sender || now < tellAtMs || lists(sender, host) || levelOf(sender) < LEVEL_THAT_LISTENS) return
    tellAtMs = now + silenceMs(timing) / 2
    endpoint.network.send(from.address, SEEN_FROM, {to: from.instance, address: from.address}, from.adapter)
  }

  endpoint.onDatagram(HEARTBEAT, (now, {to}, from) => {
    if (to !== endpoint.instance) return
    translatedSinceMs = undefined
    if (report.bulletin.seenFrom) report.amend(now, {seenFrom: undefined})
    tellIfTranslated(now, from)
  })

  endpoint.onDatagram(SEEN_FROM, (now, {to, address}) => {
    const {adapters} = endpoint.network
    if (to !== endpoint.instance || report.bulletin.seenFrom || lists({adapters}, hostOf(address))) return
    translatedSinceMs ??= now
    if (now < translatedSinceMs + SILENCES_TO_CONCLUDE * silenceMs(timing)) return
    report.amend(now, {seenFrom: address})
    endpoint.environment.output.warning(natFailure('This member', adapters[0]!.address, address))
  })
}

function lists({adapters}: Pick<MemberEntry, 'adapters'>, host: string): boolean {
  return adapters.some(({address}) => hostOf(address) === host)
}
