import type {Stream} from '../../io.js'
import {IndexedQueue} from '../../util/indexed-queue.js'
import type {BodyOf} from '../../wire/message.js'
import {
  type Batch,
  type DeliveryResult,
  type FILE,
  PROGRESS,
  type Progress,
  type PUBLISH,
  type RecipientSet,
  type Resume,
} from '../../wire/messages/publisher.js'
import {failureFor} from '../../wire/older-peers.js'
import type {Author, Part} from '../entries.js'
import type {DeliveryFailure, Share} from '../receipt.js'
import type {Receiver} from './receiver.js'

const MAX_QUEUED_BYTES = 512 * 1024
const UPKEEP_BYTES = 256
const BACKLOG_REPORT_MS = 25
const BUSY_REPORT_MS = 100
const IDLE_REPORT_MS = 500
const RESULTS_PER_REPORT = 10_000
/** A publisher that has left this many reports unread is dropped; it can resume when it wakes. */
const MAX_UNREAD_REPORTS = 10_000

export type PublishFrame =
  | {readonly kind: 'messages'; readonly batch: Batch}
  | {readonly kind: 'file'; readonly file: BodyOf<typeof FILE>}
  | {readonly kind: 'chunk'; readonly chunk: Buffer}
  | {readonly kind: 'end'; readonly sha256: string}

/** A publisher's latest file. It is sent in passes: one for everybody, and more for those that restart. */
export interface Transfer {
  readonly counter: number
  readonly sequence: number
  /** Those that the open pass is for; undefined between passes. */
  takers: Map<Receiver, Part> | undefined
  /** Those that need the next pass. */
  readonly waiting: Set<Receiver>
  sentBytes: number
}

/** One publisher's stream at the broker: what it has sent that is not yet sequenced, and what it is yet to be told. */
export class PublisherSession {
  readonly author: Author
  readonly require: Share | undefined
  readonly timeoutMs: number
  readonly resume: Resume | undefined
  transfer: Transfer | undefined
  /** The counter after the last message sequenced on this stream. */
  sequenced = 0
  open = true
  reportAtMs = 0

  private readonly level: number
  private readonly queue = new IndexedQueue<PublishFrame>()
  private queuedBytes = 0
  private paused = false
  private hasNews = true
  private reportedAtMs = -Infinity
  private results: DeliveryResult[] = []
  private toldRecipients: RecipientSet | undefined
  private newRecipients: RecipientSet | undefined
  private stragglersAtMs = 0
  private toldAdvances = 0
  private unreadReports = 0

  constructor(
    readonly stream: Stream,
    request: BodyOf<typeof PUBLISH>,
    readonly reliable: boolean,
  ) {
    this.author = {id: request.id, name: request.name}
    this.require = request.require ?? undefined
    this.timeoutMs = request.timeoutMs
    this.level = request.level
    this.resume = request.resume ?? undefined
  }

  get next(): PublishFrame | undefined {
    return this.queue.at(this.queue.first)
  }

  get isDeaf(): boolean {
    return this.unreadReports > MAX_UNREAD_REPORTS
  }

  enqueue(frame: PublishFrame): void {
    this.queue.push(frame)
    this.queuedBytes += weigh(frame)
    if (this.paused || this.queuedBytes < MAX_QUEUED_BYTES) return
    this.paused = true
    this.stream.pause()
  }

  dequeue(): void {
    this.queuedBytes -= weigh(this.queue.shift()!)
    if (!this.paused || this.queuedBytes > MAX_QUEUED_BYTES / 2) return
    this.paused = false
    this.stream.resume()
  }

  /** Has the publisher told of a change in who is there, after the messages that came before it. */
  announce(recipients: RecipientSet): void {
    if (recipients === this.toldRecipients) return
    if (this.hasNews && this.toldRecipients) this.send(false, undefined)
    this.toldRecipients = this.newRecipients = recipients
    this.noteNews()
  }

  noteSequenced(throughCounter: number): void {
    this.sequenced = Math.max(this.sequenced, throughCounter)
    this.noteNews()
  }

  record(name: string, from: number, to: number, failure: DeliveryFailure | undefined): void {
    if (!this.open || !this.reliable) return
    const last = this.results.at(-1)
    const lapse = failure && failureFor(this.level, failure)
    if (last?.name === name && last.to === from && last.lapse === lapse) last.to = to
    else this.results.push({name, from, to, lapse})
    this.noteNews()
  }

  /** `advances` counts the acknowledgements on this topic that moved a window. */
  report(now: number, advances: number, stragglers: () => Progress['stragglers']): void {
    const moving = advances !== this.toldAdvances
    const withStragglers = now >= this.stragglersAtMs
    if (withStragglers) this.stragglersAtMs = now + BUSY_REPORT_MS
    this.toldAdvances = advances
    this.hasNews = false
    this.reportedAtMs = now
    this.send(moving, withStragglers ? stragglers() : undefined)
    this.reportAtMs = now + (moving || this.transfer?.takers ? BUSY_REPORT_MS : IDLE_REPORT_MS)
  }

  drained(): void {
    this.unreadReports = 0
  }

  /** A publisher with more in the queue is waiting for the link, not for news, so its reports are gathered. */
  private noteNews(): void {
    this.hasNews = true
    this.reportAtMs = this.next ? Math.min(this.reportAtMs, this.reportedAtMs + BACKLOG_REPORT_MS) : 0
  }

  private send(moving: boolean, stragglers: Progress['stragglers']): void {
    const fileBytes = this.transfer?.takers ? this.transfer.sentBytes : undefined
    do {
      const verdicts = this.results.splice(0, RESULTS_PER_REPORT)
      const report = {rollCall: this.newRecipients, launched: this.sequenced, fileBytes, verdicts, moving, stragglers}
      if (!this.stream.send(PROGRESS, report)) this.unreadReports++
      this.newRecipients = undefined
    } while (this.results.length > 0)
  }
}

function weigh(frame: PublishFrame): number {
  if (frame.kind === 'messages') return UPKEEP_BYTES + frame.batch.packed.length
  return UPKEEP_BYTES + (frame.kind === 'chunk' ? frame.chunk.length : 0)
}
