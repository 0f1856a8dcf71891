import {LIMITS} from '../../limits.js'
import type {RollCall} from '../../wire/messages/publisher.js'
import type {Addressee, TopicContext} from '../policy.js'
import type {Ledger} from './inflight-log.js'
import {Destination} from './receiver.js'
import type {Sender} from './send/sender.js'

/** The directory does not say when an absent name is forgotten, so it is asked again this often. */
const ABSENT_FRESH_MS = 100

/** Who holds which slot of a topic, and what those without one have missed. */
export class Seating {
  private readonly byName = new Map<string, Destination>()
  private readonly bySlot = new Map<number, Destination>()
  private readonly missed = new Map<string, {readonly from: number; readonly inOrder: boolean}>()
  private servedList: readonly Destination[] | undefined = []
  private leaverList: readonly Destination[] = []
  private latestRollCall: RollCall | undefined
  private absentNames = ''
  private absentFreshUntilMs = -Infinity

  constructor(
    private readonly context: TopicContext,
    private readonly sender: Sender,
    private readonly ledger: Ledger,
  ) {}

  /** Everybody who has a window. */
  get served(): readonly Destination[] {
    return this.servedList ?? this.arrange()
  }

  get leavers(): readonly Destination[] {
    if (!this.servedList) this.arrange()
    return this.leaverList
  }

  all(): Iterable<Destination> {
    return this.byName.values()
  }

  named(name: string): Destination | undefined {
    return this.byName.get(name)
  }

  inSlot(slot: number): Destination | undefined {
    return this.bySlot.get(slot)
  }

  /** Gives a new slot that begins with the next entry, in place of any that the name had. */
  seat(now: number, addressee: Addressee, midStream: boolean): Destination {
    const {context, ledger, sender} = this
    const former = this.byName.get(addressee.name)
    if (former) this.remove(former)
    const missed = addressee.resumable || former?.addressee.instance === addressee.instance
    const {from = null, inOrder = false} = (missed && this.missed.get(addressee.name)) || {}
    this.missed.delete(addressee.name)
    sender.log.cut()
    const start = {
      topic: context.topic,
      subscriber: addressee.instance,
      stream: context.stream,
      slot: context.claimSlot(),
      packet: sender.log.end,
      mark: ledger.mark,
      sequence: ledger.sequence,
      missedFrom: from,
      inOrder,
      midStream,
    }
    const destination = new Destination(addressee, start, ledger.end, now)
    this.byName.set(destination.name, destination)
    this.bySlot.set(destination.slot, destination)
    this.changed()
    return destination
  }

  remove({name, slot, window}: Destination): void {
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
    if (this.missed.size > LIMITS.members) this.missed.delete(this.missed.keys().next().value!)
  }

  forgive(name: string): void {
    this.missed.delete(name)
  }

  /** Many changes at one instant cost one rearrangement. */
  changed(): void {
    this.servedList = this.latestRollCall = undefined
  }

  /** The same object for as long as nothing has changed. */
  rollCall(now: number, fresh = false): RollCall {
    if (this.latestRollCall && now < this.absentFreshUntilMs && !fresh) return this.latestRollCall
    this.absentFreshUntilMs = now + ABSENT_FRESH_MS
    const absent = this.context.absent().filter((name) => !this.byName.has(name))
    const absentNames = absent.join()
    if (this.latestRollCall && absentNames === this.absentNames) return this.latestRollCall

    this.absentNames = absentNames
    for (const name of absent) this.noteMissed(name, this.ledger.sequence, false)
    const lost = [...this.all()].filter(({state}) => state === 'lost')
    return (this.latestRollCall = {
      present: this.served.filter(({leaving}) => !leaving).map(({addressee: {name, instance}}) => ({name, instance})),
      missing: [
        ...absent.map((name) => ({name, reason: 'absent' as const})),
        ...lost.map(({name}) => ({name, reason: 'timeout' as const})),
      ],
      require: this.context.policy.require,
    })
  }

  /** Brings the sender up to date with the seats. */
  arrange(): readonly Destination[] {
    if (this.servedList) return this.servedList
    const {address, replication} = this.context.policy
    const served = [...this.all()].filter(({state}) => state !== 'lost')
    const hearsGroup = ({addressee, deaf}: Destination): boolean =>
      address !== undefined && replication === 'multicast' && addressee.joinedGroup && !deaf
    this.sender.arrange(
      served.filter(hearsGroup).map(({window}) => window),
      served.filter((destination) => !hearsGroup(destination)).map(({window}) => window),
      served.reduce((least, {addressee}) => Math.min(least, addressee.maxBodyBytes), Infinity),
    )
    this.leaverList = served.filter(({leaving}) => leaving)
    return (this.servedList = served)
  }
}
