import type {Failure} from '../../errors.js'
import type {BodyOf} from '../../wire/message.js'
import {INVITE, JOIN, REJECT} from '../../wire/messages/ring.js'
import type {Context} from '../context.js'
import type {Source} from '../transport/transport.js'
import {withMeta} from '../view/addresses.js'
import type {LocalMeta} from '../view/local-meta.js'
import type {ViewStore} from '../view/view-store.js'
import type {Discovery} from './discovery.js'
import type {Leave} from './leave.js'
import {isMarked, nameToTake} from './numbered-names.js'
import {numberedInstead} from './rejections.js'

export interface JoinerParts {
  readonly store: ViewStore
  readonly meta: LocalMeta
  readonly discovery: Discovery
  readonly leaving: Leave
}

export interface JoinerSink {
  renamed(name: string): void
  /** This run cannot go on. */
  expelled(failure: Failure): void
}

/** The newcomer's side of a join: answers a leader's INVITE with JOIN, and obeys a REJECT. */
export class Joiner {
  constructor(
    private readonly context: Context,
    private readonly parts: JoinerParts,
    /** A name to which the leader may add a number, if it is taken. */
    private readonly defaultName: string | null,
    private readonly sink: JoinerSink,
  ) {
    const {transport, instance} = context
    transport.on(INVITE, (now, invite, from) => invite.to === instance && this.onInvite(now, invite, from))
    transport.on(REJECT, (now, reject) => reject.to === instance && this.onReject(now, reject))
  }

  private onInvite(now: number, {nonce, alone}: BodyOf<typeof INVITE>, from: Source): void {
    const {transport, timing} = this.context
    const {store, meta, discovery, leaving} = this.parts
    if (leaving.isLeaving) return
    const self = withMeta(store.self, meta.bulletin)
    const snapshot = store.view.snapshot(store.ringTime(now))
    const entries = alone ? [self] : snapshot.entries.map((entry) => (entry.name === self.name ? self : entry))
    const stem = store.isFormed ? null : this.defaultName
    // The leader may have to probe the holder of this name to the end before it can answer.
    discovery.keepLooking(now, 2 * timing.checkMs)
    if (!from.stream) transport.resetRetries()
    transport.send(now, from, JOIN, {nonce, view: {...snapshot, entries}, stem})
  }

  private onReject(now: number, {name, failure, freeName}: BodyOf<typeof REJECT>): void {
    const {store, discovery} = this.parts
    if (name !== store.self.name) return
    if (!freeName || store.isFormed) return this.sink.expelled(failure)
    const stem = this.defaultName ?? name
    const numbered = nameToTake(stem, name, freeName)
    if (isMarked(stem, numbered)) this.context.warn(numberedInstead(failure, numbered))
    store.rename(numbered)
    this.sink.renamed(numbered)
    discovery.hurry(now)
  }
}
