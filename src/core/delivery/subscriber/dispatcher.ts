import {LIMITS} from '../../limits.js'
import {MAX_POSITIONS} from '../../wire/messages/delivery.js'
import {Payloads} from '../../wire/payloads.js'
import type {Previous} from '../broker/receiver.js'
import type {Consumer, FileSink} from '../consumer.js'
import type {ReceptionCounts} from '../counters.js'
import {decodeDescription, type Entry, type Part, partOf} from '../entries.js'
import {History} from './dedup-state.js'
import {type Account, Settlement} from './pending-acks.js'

const NUMBERED: readonly Entry['kind'][] = ['messages', 'file', 'end']

interface OpenFile {
  readonly sequence: number
  /** Undefined for a file that this run has had already. */
  readonly sink: FileSink | undefined
}

/** Hands one topic's entries to the consumer: each message once and in order, through any change of broker. */
export class Deliveries {
  readonly settlement: Settlement
  /** The sequence number after the last message that came. */
  nextSequence = 0
  /** The first sequence number that went by in this slot, meant only for others, and that this run has not had. */
  firstPassedOver = Infinity
  /** The instance of the broker that it is served by. */
  broker = ''
  /** By publisher, least recent first. */
  private readonly histories = new Map<string, History>()
  private readonly files = new Map<string, OpenFile>()
  private readonly owed = new Map<string, number>()
  private gaps = 0

  constructor(
    private readonly topic: string,
    private readonly consumer: Consumer,
    private readonly counts: ReceptionCounts,
    roomMade: (now: number) => void,
  ) {
    this.settlement = new Settlement(roomMade)
  }

  /** False if the entry makes no sense. */
  take(now: number, entry: Entry, slot: number, account: Account): boolean {
    const {kind, mark, count, author} = entry
    const part = partOf(entry.audience, slot)
    if (part && kind === 'messages') return this.takeMessages(now, entry, part, account)
    if (part && kind === 'end') return this.endFile(now, entry, account)
    if (part && kind === 'gap') this.gap(now, entry.sequence, entry.counter === 1 ? entry.sequence : null)
    if (part && kind === 'owed' && this.owed.size < LIMITS.publisherHistory) this.owed.set(author.id, entry.counter)
    if (!part && NUMBERED.includes(kind) && this.lacks(author.id, entry.counter + Math.max(1, count))) {
      this.firstPassedOver = Math.min(this.firstPassedOver, entry.sequence)
    }
    if (kind === 'file' || kind === 'abort') this.abortFile(author.id)
    if (kind === 'chunk') this.files.get(author.id)?.sink?.write(entry.body, this.settlement.hold(entry.body.length))
    this.settlement.pass(now, {account, mark, count, history: undefined, counter: 0})
    return !part || kind !== 'file' || this.beginFile(now, entry, part)
  }

  /** Unreliable messages are acknowledged to nobody. `afterLoss`: packets have gone missing since the last. */
  takeLoose(now: number, entry: Entry, slot: number, afterLoss: boolean): void {
    const {sequence, author, body} = entry
    const payloads = Payloads.from(body)
    if (entry.kind !== 'messages' || !payloads?.length || !partOf(entry.audience, slot)) return
    if (afterLoss && sequence > this.nextSequence) this.gap(now, this.nextSequence, sequence - 1)
    this.nextSequence = Math.max(this.nextSequence, sequence + payloads.length)
    const step = {account: undefined, mark: 0, count: payloads.length, history: undefined, counter: 0}
    const messages = {topic: this.topic, publisher: author.name, sequence, redelivered: false, payloads}
    this.counts.messagesDelivered += payloads.length
    this.consumer.messages(now, messages, this.settlement.expect(step, body.length))
  }

  gap(now: number, from: number, to: number | null): void {
    if (to === null) this.owed.clear()
    this.gaps++
    this.counts.gaps++
    this.consumer.gap(now, {topic: this.topic, from, to})
  }

  /** Gives up the files that are open, and returns their sequence numbers. */
  abortFiles(): number[] {
    const sequences = [...this.files.values()].filter(({sink}) => sink).map(({sequence}) => sequence)
    for (const id of this.files.keys()) this.abortFile(id)
    return sequences
  }

  /** How far it has got with the publishers that it heard last, through one of these brokers. */
  positions(now: number, brokers: readonly string[]): Previous['positions'] {
    return [...this.histories]
      .filter(([, {last}]) => brokers.includes(last.broker))
      .slice(-MAX_POSITIONS)
      .map(([id, {next, last}]) => [
        id,
        next,
        brokers.lastIndexOf(last.broker),
        last.sequence,
        Math.round(now - last.atMs),
      ])
  }

  /** What a broker has said that it is owed, and has neither come nor been reported as a gap. */
  stillOwed(): [id: string, next: number][] {
    for (const [id, next] of this.owed) if (!this.lacks(id, next)) this.owed.delete(id)
    return [...this.owed]
  }

  private lacks(publisherId: string, below: number): boolean {
    return (this.histories.get(publisherId)?.next ?? 0) < below
  }

  private takeMessages(now: number, entry: Entry, {skip, again}: Part, account: Account): boolean {
    const {mark, count, counter, sequence, body} = entry
    const all = Payloads.from(body)
    if (all?.length !== count || skip >= count) return false
    const history = this.historyAt(now, entry, counter + skip)
    const fresh = Math.min(count, Math.max(skip, history.next - counter))
    this.nextSequence = Math.max(this.nextSequence, sequence + count)
    this.counts.repeatedMessages += fresh - skip
    this.settlement.pass(now, {account, mark, count: skip, history: undefined, counter})
    this.settlement.pass(now, {account, mark: mark + skip, count: fresh - skip, history, counter: counter + skip})
    if (fresh === count) return true

    history.next = counter + count
    history.last = {sequence: sequence + count - 1, broker: this.broker, atMs: now}
    this.counts.messagesDelivered += count - fresh
    const step = {account, mark: mark + fresh, count: count - fresh, history, counter: counter + fresh}
    const payloads = all.slice(fresh, count)
    const messages = {topic: this.topic, publisher: entry.author.name, sequence: sequence + fresh, payloads}
    this.consumer.messages(now, {...messages, redelivered: again}, this.settlement.expect(step, body.length))
    return true
  }

  private beginFile(now: number, entry: Entry, {again}: Part): boolean {
    const {sequence, counter, author} = entry
    const description = decodeDescription(entry.body)
    if (!description) return false
    const history = this.historyAt(now, entry, counter)
    const isRepeat = counter < history.next
    if (!history.last.broker) history.last = {sequence, broker: this.broker, atMs: now}
    this.nextSequence = Math.max(this.nextSequence, sequence + 1)
    const file = {...description, topic: this.topic, publisher: author.name, sequence, redelivered: again}
    this.files.set(author.id, {sequence, sink: isRepeat ? undefined : this.consumer.file(now, file)})
    return true
  }

  private endFile(now: number, entry: Entry, account: Account): boolean {
    const {mark, counter, author} = entry
    const file = this.files.get(author.id)
    if (!file || entry.count !== 1) return false
    this.files.delete(author.id)
    const history = this.historyAt(now, entry, counter)
    const step = {account, mark, count: 1, history, counter}
    if (!file.sink) {
      this.counts.repeatedMessages++
      this.settlement.pass(now, step)
      return true
    }
    history.next = counter + 1
    history.last = {sequence: Math.max(entry.sequence, this.nextSequence - 1), broker: this.broker, atMs: now}
    this.counts.messagesDelivered++
    const settle = this.settlement.expect(step, 64 * 1024)
    file.sink.end(now, entry.body.toString('hex'), (at, refusal) => settle(at, 1, refusal))
    return true
  }

  private abortFile(publisherId: string): void {
    this.files.get(publisherId)?.sink?.abort()
    this.files.delete(publisherId)
  }

  /** The publisher's history, brought up to `counter`. A jump that no gap has explained yet is one. */
  private historyAt(now: number, {author}: Entry, counter: number): History {
    const known = this.histories.get(author.id)
    const history = known ?? new History(this.gaps)
    this.histories.delete(author.id)
    this.histories.set(author.id, history)
    if (this.histories.size > LIMITS.publisherHistory) this.histories.delete(this.histories.keys().next().value!)
    const isRepeat = counter < history.next
    if (history.skipTo(counter) && known && history.gapsSeen === this.gaps)
      this.gap(now, history.last.sequence + 1, null)
    if (!isRepeat) history.gapsSeen = this.gaps
    return history
  }
}
