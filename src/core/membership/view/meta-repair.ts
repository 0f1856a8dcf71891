import type {Tickable} from '../../io.js'
import {RESEND_META} from '../../wire/messages/ring.js'
import {type Context, sample} from '../context.js'
import {isStripped, keepsNewFields} from './release.js'
import type {ViewStore} from './view-store.js'

/** Long enough for the members that have noticed by themselves to be heard. */
const ASK_EVERY_MS = 1000
const ASKED_AT_ONCE = 8

/**
 * Asks members for their metadata again when this copy of the view has it stripped. They cannot know: a view may be
 * fetched from any member, also from one of level 1.
 */
export class MetaRepair implements Tickable {
  private askAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
  ) {
    store.onStep((now, {earlier, view, changes}) => {
      const hasNewLeader = earlier.stamp.leader !== view.stamp.leader
      if (hasNewLeader || changes.some(({after}) => after && isStripped(after))) {
        this.askAtMs = Math.min(this.askAtMs, now + ASK_EVERY_MS)
      }
    })
  }

  tick(now: number): void {
    const {context} = this
    const {view} = this.store
    const stripped = keepsNewFields(view) ? view.alive.filter(isStripped) : []
    this.askAtMs = stripped.length > 0 ? now + ASK_EVERY_MS : Infinity
    for (const entry of sample(context, stripped, ASKED_AT_ONCE)) {
      context.transport.sendWithFallback(now, entry, RESEND_META, {to: entry.instance, edition: entry.bulletin.edition})
    }
  }

  nextDeadline(): number {
    return this.askAtMs
  }
}
