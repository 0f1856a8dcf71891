import type {Address} from '../../../wire/address.js'
import type {Ack} from '../../../wire/messages/delivery.js'
import {CongestionWindow} from './congestion.js'
import type {RepairStamp} from './packet-log.js'

/** A packet that one destination has reported missing. */
export interface MissingPacket {
  readonly window: Window
  readonly packet: number
  /** `queued` for a repair, `sent` one, or no longer lacking. */
  state: 'queued' | 'sent' | 'over'
  repair: RepairStamp | undefined
  attempts: number
}

/** One destination's view of the shared log: acknowledged below `received`, on its way below `sent`, then unsent. */
export class Window {
  readonly congestion = new CongestionWindow()
  received: number
  highest: number
  /** Its own cursor. While it is served through the group, the group's may be further on. */
  sent: number
  /** The size of the window in packets. */
  capacity = 1
  /** Its data goes by multicast. */
  viaGroup = false
  /** It may have stopped hearing the group, so its repairs go by unicast. */
  doubtful = false
  /** It drops whatever is ahead of its turn. */
  strict = false
  lacks = new Map<number, MissingPacket>()
  repairsOnTheirWay = 0
  private horizon: number
  /** Losses below this are not the network's: it had not started, or the stream ran past it. */
  private blamelessBelow: number

  constructor(
    readonly address: Address,
    private readonly start: number,
  ) {
    this.received = this.highest = this.sent = this.horizon = this.blamelessBelow = start
  }

  /** The first packet that it has no room for. */
  get limit(): number {
    const arrived = this.strict ? this.received : this.highest - this.repairsOnTheirWay
    return Math.min(this.received + this.capacity, arrived + this.congestion.size)
  }

  /** It is known to have had this packet. */
  has(packet: number): boolean {
    return packet >= this.start && packet < this.horizon && !this.lacks.has(packet)
  }

  excuseLossesBelow(packet: number): void {
    this.blamelessBelow = Math.max(this.blamelessBelow, packet)
  }

  /** Lets congestion control see what this acknowledgement says for the first time. True if it has slowed down. */
  weighLosses({horizon, holes}: Ack, sent: number): boolean {
    const first = this.blamelessBelow
    this.excuseLossesBelow(sent > this.received + this.capacity ? sent : horizon)
    if (horizon <= first) return false
    let lost = 0
    let longestRun = 0
    for (const {from, to} of holes) {
      const run = Math.max(0, to - Math.max(from, first))
      lost += run
      longestRun = Math.max(longestRun, run)
    }
    return this.congestion.observe(first, horizon - first, lost, longestRun, sent)
  }

  /** Returns the lacks that need a repair, for the first time or again. */
  update(ack: Ack, groupRepairOf: (packet: number) => RepairStamp | undefined): MissingPacket[] {
    this.received = ack.received
    this.highest = Math.max(this.highest, ack.highest)
    this.sent = Math.max(this.sent, ack.highest)
    this.horizon = Math.min(ack.horizon, ack.received + this.capacity)
    this.repairsOnTheirWay = 0
    const needy: MissingPacket[] = []
    if (ack.holes.length === 0 && this.lacks.size === 0) return needy

    const before = this.lacks
    this.lacks = new Map()
    for (const {from, to} of ack.holes) {
      for (let packet = from; packet < Math.min(to, this.horizon); packet++) {
        if (this.lacks.size >= this.congestion.size) {
          this.horizon = packet
          break
        }
        // Another's NAK may have brought a repair already, which this one has crossed.
        const missing = before.get(packet) ?? this.newLack(packet, groupRepairOf(packet))
        before.delete(packet)
        this.lacks.set(packet, missing)
        if (missing.state !== 'sent') continue
        // Once it has seen anything that was sent after the repair, the repair is lost. No timer is needed.
        if (missing.repair && ack.highest <= missing.repair.sent && ack.poll <= missing.repair.poll)
          this.repairsOnTheirWay++
        else needy.push(missing)
      }
    }
    for (const missing of before.values()) missing.state = 'over'
    return needy
  }

  close(): void {
    for (const missing of this.lacks.values()) missing.state = 'over'
  }

  private newLack(packet: number, groupRepair: RepairStamp | undefined): MissingPacket {
    return {window: this, packet, state: 'sent', repair: this.viaGroup ? groupRepair : undefined, attempts: 0}
  }
}
