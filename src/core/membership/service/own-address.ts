import type {Endpoint} from '../../node/endpoint.js'
import type {Lifecycle} from '../../node/lifecycle.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Ring} from '../ring.js'
import {sameAddresses} from '../view/addresses.js'
import {levelOf} from '../view/release.js'

/** Below this level, a run is taken to keep its address and MTU for life. */
const LEVEL_THAT_FOLLOWS = 2

/** Tells the cluster when this member's addresses change. Where that would not be understood, it begins a new run. */
export function attachOwnAddress(
  endpoint: Pick<Endpoint, 'network' | 'onNetworkChange' | 'warn'>,
  ring: Ring,
  lifecycle: Lifecycle,
): void {
  const {network} = endpoint
  const {store, report, discovery} = ring
  let {adapters, maxBodyBytes} = network
  let isEnding = false

  const startOver = (why: string): void => {
    if (isEnding) return
    isEnding = true
    const message = `${why}, so this member begins a new run, which the cluster reports as a restart.`
    endpoint.warn('NEW_RUN', message, 'Once every member is upgraded, a change of network needs no new run.')
    lifecycle.startOver()
  }

  endpoint.onNetworkChange((now) => {
    const hasMoved = !sameAddresses(adapters, network.adapters)
    const isRenamed = adapters.some(({name}, index) => name !== network.adapters[index]!.name)
    const needsSmallerPackets = network.maxBodyBytes < maxBodyBytes && report.bulletin.topics.length > 0
    ;({adapters, maxBodyBytes} = network)
    const old = [...store.view.entries.values()].filter((entry) => mayRun(entry) && levelOf(entry) < LEVEL_THAT_FOLLOWS)
    const objector = old.find(({role}) => hasMoved || (needsSmallerPackets && role === 'broker'))
    if (objector) return startOver(`${objector.name} runs a release that cannot follow the change`)
    if (hasMoved || isRenamed) report.amend(now, {adapters})
    discovery.hurry(now)
  })

  // An old member that was not known here may have come to lead, and it drops the new addresses.
  store.onStep(() => {
    if (report.isKnown && !sameAddresses(store.self.adapters, adapters)) startOver('The leader keeps the old address')
  })
}

/** While this member's network was away, those that are well seemed unreachable. */
function mayRun({state, cause}: MemberEntry): boolean {
  return state !== 'left' && cause !== 'crashed'
}
