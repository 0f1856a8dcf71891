import {Sliding} from '../../util/indexed-queue.js'
import {encodeEntryHead, type Entry, type Part, partOf} from '../entries.js'
import type {Lapse} from '../receipt.js'
import type {Session} from './publisher-session.js'
import type {Destination} from './receiver.js'
import type {PacketLog} from './send/packet-log.js'

export interface Launch {
  readonly entry: Entry
  /** Who is told of its fate. */
  readonly session: Session | undefined
  readonly slack: number
  /** The first packet after it. */
  readonly endPacket: number
}

/** What a topic has launched and not everybody has processed. Messages stay whole here, for one that restarts. */
export class Ledger {
  mark = 0
  /** The next message's place in the topic's one order. */
  sequence = 1
  private readonly launches = new Sliding<Launch>()

  constructor(private readonly log: PacketLog) {}

  get end(): number {
    return this.launches.end
  }

  launch(unmarked: Omit<Entry, 'mark'>, session: Session | undefined, slack: number): void {
    const entry = {...unmarked, mark: this.mark}
    this.log.append(encodeEntryHead(entry), slack)
    this.log.append(entry.body, slack)
    this.mark += entry.count
    if (entry.count > 0) this.launches.push({entry, session, slack, endPacket: this.log.end})
  }

  /** It has received a whole message that it has not settled. */
  awaitsProcessing({cursor, window}: Destination): boolean {
    return (this.launches.at(cursor)?.endPacket ?? Infinity) <= window.received
  }

  /** Tells each publisher that the destination has processed its messages below `mark`, or why it has not. */
  settle(destination: Destination, mark: number, lapse?: Lapse): void {
    while (destination.processed < mark) {
      const {entry, session} = this.launches.at(destination.cursor)!
      const part = partOf(entry.audience, destination.slot)
      const from = Math.max(destination.processed - entry.mark, part?.skip ?? entry.count)
      const to = Math.min(mark - entry.mark, entry.count)
      if (from < to) session?.judge(destination.name, entry.counter + from, entry.counter + to, lapse)
      destination.processed = entry.mark + to
      if (to === entry.count) destination.cursor++
    }
  }

  /** What is meant for the destination and not settled, each with the part that remains. */
  *unsettled({cursor, slot, processed}: Destination): Generator<[Launch, Part]> {
    for (let index = cursor, end = this.end; index < end; index++) {
      const launch = this.launches.at(index)!
      const part = partOf(launch.entry.audience, slot)
      if (part) yield [launch, {skip: Math.max(part.skip, processed - launch.entry.mark), again: part.again}]
    }
  }

  dropBefore(cursor: number): void {
    this.launches.dropBefore(cursor)
  }
}
