import type {Timed} from '../../io.js'
import {BULLETIN, PROCLAIM} from '../../wire/messages/ring.js'
import type {Bulletin} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import {proclaimMs} from '../join/discovery.js'
import type {Leadership} from '../leader/leader.js'
import type {Replica} from './view-store.js'

/** At 30% loss, this many in a row go missing about once a week. */
const PROCLAIMS_MISSED_WHEN_DEAF = 11

/** Keeps this member's bulletin, and repeats it to the leader until the view has it. */
export class SelfReport implements Timed {
  bulletin: Bulletin
  private sendAtMs = Infinity
  private deafAtMs = Infinity

  constructor(
    private readonly context: Context,
    private readonly replica: Replica,
    private readonly leadership: Leadership,
  ) {
    this.bulletin = replica.self.bulletin
    context.courier.on(PROCLAIM, (now, _, from) => {
      if (!from.group || from.instance !== replica.view.stamp.leader) return
      this.expectMulticast(now)
      if (this.bulletin.deaf) this.amend(now, {deaf: false})
    })
    replica.onStep((now, {earlier, view}) => {
      if (earlier === view || earlier.stamp.leader !== view.stamp.leader) this.expectMulticast(now)
      if (!this.isKnown) this.sendAtMs = Math.min(this.sendAtMs, now)
    })
  }

  get isKnown(): boolean {
    return this.replica.self.bulletin.edition >= this.bulletin.edition
  }

  amend(now: number, change: Partial<Omit<Bulletin, 'edition'>>): void {
    const amended = {...this.bulletin, ...change}
    if (JSON.stringify(amended) === JSON.stringify(this.bulletin)) return
    this.bulletin = {...amended, edition: amended.edition + 1}
    this.sendAtMs = now
  }

  /** The leader proclaims at a steady pace, which shows whether multicast still arrives. */
  expectMulticast(now: number): void {
    const expected = this.context.environment.site.multicast && this.replica.isFormed && !this.replica.isLeader
    this.deafAtMs = expected ? now + PROCLAIMS_MISSED_WHEN_DEAF * proclaimMs(this.context) : Infinity
  }

  tick(now: number): void {
    const {context, replica} = this
    if (now >= this.deafAtMs) this.goDeaf(now)
    if (now < this.sendAtMs) return
    const {leader} = replica.view
    this.sendAtMs = this.isKnown || !replica.isFormed ? Infinity : now + context.timing.heartbeatMs
    if (this.sendAtMs === Infinity || !leader) return
    if (replica.isLeader) this.leadership.post(now, context.instance, this.bulletin)
    else context.courier.insist(now, leader, BULLETIN, this.bulletin)
  }

  nextDeadline(): number {
    return Math.min(this.sendAtMs, this.deafAtMs)
  }

  private goDeaf(now: number): void {
    this.deafAtMs = Infinity
    if (this.bulletin.deaf) return
    this.amend(now, {deaf: true})
    this.context.warn({
      code: 'MULTICAST_LOST',
      message: `Multicast from the leader, ${this.replica.view.leader?.name}, does not reach this member. It is served by unicast for now.`,
      suggestions: [
        'A switch with IGMP snooping needs a querier. Where there is no multicast, use --no-multicast and --peer.',
      ],
    })
  }
}
