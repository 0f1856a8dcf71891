import type {Instance} from '../../wire/fields.js'
import {FIRST_LEVEL} from '../../wire/levels.js'
import {PING, PONG} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import {levelOf} from '../view/release.js'
import {isConvicted, type View} from '../view/view.js'
import type {ViewStore} from '../view/view-store.js'

/** A view that others still serve after this long is the cluster's, and only the way from here to its leader is blocked. */
const CHECKS_BEFORE_GIVING_IN = 10

interface HeldView {
  readonly leader: Instance
  readonly nonce: number
  readonly sinceMs: number
  hasAnswered: boolean
  offerAgain: (now: number) => void
}

/**
 * A leader of level 1 calls no roll, so when it goes deaf it convicts healthy members. A view in which such a leader
 * convicts anybody of silence is held back until that leader has answered a ping.
 */
export class IssuerProbe {
  private held: HeldView | undefined

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
  ) {
    store.onStep(() => (this.held = undefined))
    context.transport.on(PONG, (now, {nonce}, from) => {
      const {held} = this
      if (held?.nonce !== nonce || from.instance !== held.leader) return
      held.hasAnswered = true
      held.offerAgain(now)
    })
  }

  /** If not, `offerAgain` is called once it may. A lost ping is repeated when a heartbeat's stamp brings the view again. */
  mayAdopt(now: number, view: View, offerAgain: (now: number) => void): boolean {
    const {transport, timing} = this.context
    const leader = view.leader!
    if (levelOf(leader) > FIRST_LEVEL) return true
    const entries = this.store.view.alive.map(({instance}) => view.find(instance))
    // To be refused at a port, the leader must have heard the refusal.
    if (!entries.some((entry) => isConvicted(entry) && entry.cause !== 'crashed')) return true
    if (this.held?.leader !== leader.instance) {
      this.held = {leader: leader.instance, nonce: this.context.nonce(), sinceMs: now, hasAnswered: false, offerAgain}
    }
    const {held} = this
    if (held.hasAnswered || now >= held.sinceMs + CHECKS_BEFORE_GIVING_IN * timing.checkMs) return true
    held.offerAgain = offerAgain
    transport.sendWithFallback(now, leader, PING, {to: leader.instance, nonce: held.nonce})
    return false
  }
}
