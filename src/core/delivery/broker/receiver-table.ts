import {LIMITS} from '../../limits.js'
import {BoundedMap} from '../../util/bounded-map.js'
import {invariant} from '../../util/invariant.js'
import {BLOCKS_LEVEL} from '../../wire/messages/blocks.js'
import type {RecipientSet} from '../../wire/messages/publisher.js'
import type {ReceiverInfo, TopicContext} from '../policy.js'
import type {InflightLog} from './inflight-log.js'
import {Receiver} from './receiver.js'
import type {Sender} from './send/sender.js'

/** The directory does not say when an absent name is forgotten, so it is asked again this often. */
const ABSENT_FRESH_MS = 100

/** Who holds which slot of a topic, and what those without one have missed. */
export class ReceiverTable {
  private readonly byName = new Map<string, Receiver>()
  private readonly bySlot = new Map<number, Receiver>()
  private readonly missed = new BoundedMap<string, {readonly from: number; readonly inOrder: boolean}>(LIMITS.members)
  private servedList: readonly Receiver[] | undefined = []
  private leaverList: readonly Receiver[] = []
  private excludedList: readonly Receiver[] = []
  private latestRecipients: RecipientSet | undefined
  private absentNames = ''
  private absentFreshUntilMs = -Infinity

  constructor(
    private readonly context: TopicContext,
    private readonly sender: Sender,
    private readonly inflight: InflightLog,
  ) {}

  /** Everybody who has a window. */
  get served(): readonly Receiver[] {
    return this.servedList ?? this.arrange()
  }

  get leavers(): readonly Receiver[] {
    if (!this.servedList) this.arrange()
    return this.leaverList
  }

  /** Those that no new message is for: the leavers and the drained. */
  get excluded(): readonly Receiver[] {
    if (!this.servedList) this.arrange()
    return this.excludedList
  }

  all(): Iterable<Receiver> {
    return this.byName.values()
  }

  named(name: string): Receiver | undefined {
    return this.byName.get(name)
  }

  inSlot(slot: number): Receiver | undefined {
    return this.bySlot.get(slot)
  }

  /** Gives a new slot that begins with the next entry, in place of any that the name had. */
  add(now: number, info: ReceiverInfo, midStream: boolean): Receiver {
    const {context, inflight, sender} = this
    const former = this.byName.get(info.name)
    if (former) this.remove(former)
    const missed = info.resumable || former?.info.instance === info.instance
    const {from = null, inOrder = false} = (missed && this.missed.get(info.name)) || {}
    this.missed.delete(info.name)
    // What was sequenced since a held place was given is replayed, so a gap from before then ends there.
    const heldSince = former?.state === 'away' ? former.start.sequence : 0
    const sequence = from !== null && from < heldSince ? heldSince : inflight.sequence
    sender.expectJoiner()
    const start = {
      topic: context.topic,
      subscriber: info.instance,
      stream: context.stream,
      slot: context.claimSlot(),
      packet: sender.log.end,
      mark: inflight.mark,
      sequence,
      missedFrom: from,
      inOrder,
      midStream,
      salt: context.salt,
    }
    invariant(!this.bySlot.has(start.slot), 'a slot is never used twice')
    const receiver = new Receiver(info, start, inflight.end, now)
    this.byName.set(receiver.name, receiver)
    this.bySlot.set(receiver.slot, receiver)
    this.changed()
    return receiver
  }

  remove({name, slot, window}: Receiver): void {
    window.close()
    this.byName.delete(name)
    this.bySlot.delete(slot)
    this.context.releaseSlot(slot)
    this.changed()
  }

  /** The name's next START will report a gap from this sequence number, or from an earlier one already noted. */
  noteMissed(name: string, from: number, inOrder: boolean): void {
    const known = this.missed.get(name)
    if (known && known.from <= from) return
    this.missed.set(name, {from, inOrder})
  }

  forgive(name: string): void {
    this.missed.delete(name)
  }

  /** Many changes at one instant cost one rearrangement. */
  changed(): void {
    this.servedList = this.latestRecipients = undefined
  }

  /** The same object for as long as nothing has changed. */
  recipients(now: number, fresh = false): RecipientSet {
    if (this.latestRecipients && now < this.absentFreshUntilMs && !fresh) return this.latestRecipients
    this.absentFreshUntilMs = now + ABSENT_FRESH_MS
    const absent = this.context.absent().filter((name) => !this.byName.has(name))
    const absentNames = absent.join()
    if (this.latestRecipients && absentNames === this.absentNames) return this.latestRecipients

    this.absentNames = absentNames
    for (const name of absent) this.noteMissed(name, this.inflight.sequence, false)
    const drained = new Set(this.context.drained())
    const cutOff = [...this.all()].filter(({state, name}) => state === 'cut-off' && !drained.has(name))
    return (this.latestRecipients = {
      present: this.served
        .filter(({leaving, name}) => !leaving && !drained.has(name))
        .map(({info: {name, instance}}) => ({name, instance})),
      missing: [
        ...absent.map((name) => ({name, reason: 'absent' as const})),
        ...cutOff.map(({name}) => ({name, reason: 'timeout' as const})),
      ],
      require: this.context.policy.require,
      drained: drained.size > 0 ? [...drained] : undefined,
    })
  }

  /** Brings the sender up to date with the slots. */
  arrange(): readonly Receiver[] {
    if (this.servedList) return this.servedList
    const {address, replication} = this.context.policy
    const served = [...this.all()].filter(({state}) => state !== 'cut-off')
    const hearsGroup = ({info, deaf}: Receiver): boolean =>
      address !== undefined && replication === 'multicast' && info.joinedGroup && !deaf
    this.sender.arrange(
      served.filter(hearsGroup).map(({window}) => window),
      served.filter((receiver) => !hearsGroup(receiver)).map(({window}) => window),
      served.reduce((least, {info}) => Math.min(least, info.maxBodyBytes), Infinity),
      served.every(({info}) => info.level >= BLOCKS_LEVEL),
    )
    const drained = new Set(this.context.drained())
    this.leaverList = served.filter(({leaving}) => leaving)
    this.excludedList = served.filter(({leaving, name}) => leaving || drained.has(name))
    return (this.servedList = served)
  }
}
