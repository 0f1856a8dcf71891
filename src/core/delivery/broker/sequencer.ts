import type {BodyOf} from '../../wire/message.js'
import {type Batch, type FILE, REREAD, type Resume} from '../../wire/messages/publisher.js'
import {
  type Audience,
  encodeDescription,
  type Entry,
  EVERYBODY,
  NO_BODY,
  NOBODY,
  NOTHING,
  only,
  type Part,
  partOf,
  WHOLE,
} from '../entries.js'
import type {TopicContext} from '../policy.js'
import {type Lapse, requiredOf} from '../receipt.js'
import type {Ledger} from './inflight-log.js'
import type {Parcel, Session, Transfer} from './publisher-session.js'
import type {Destination} from './receiver.js'
import type {Seating} from './receiver-table.js'
import type {Sender} from './send/sender.js'
import type {LooseSender} from './send/unreliable-sender.js'

const AGAIN: Part = {skip: 0, again: true}
const FAILED: Lapse = {reason: 'failed'}

/** Turns what publishers send into the topic's entries, and fixes whom each is for. */
export class Launcher {
  readonly sessions = new Set<Session>()
  messages = 0
  bytes = 0

  constructor(
    private readonly context: TopicContext,
    private readonly seating: Seating,
    private readonly ledger: Ledger,
    private readonly sender: Sender,
    private readonly loose: LooseSender,
  ) {}

  /** Publishers take turns, a parcel each, for as long as their required shares keep up. True if any had one. */
  launchWhatFits(now: number): boolean {
    let launched = false
    // A session that is put back at the end of the set comes round again in this same loop.
    for (const session of this.sessions) {
      const parcel = session.next
      if (!parcel) continue
      const slack = this.slackOf(now, session)
      const isLoose = parcel.kind === 'messages' && !session.reliable
      if (!(isLoose ? this.loose.wantsMore() : this.sender.wantsMore(slack))) continue
      session.dequeue()
      this.launch(now, session, parcel, slack)
      this.sessions.delete(session)
      this.sessions.add(session)
      launched = true
    }
    return launched
  }

  /** The publisher has gone: what it had not finished is given up. */
  close(session: Session): void {
    session.open = false
    this.sessions.delete(session)
    this.dropTransfer(session)
  }

  /** Tells one destination, in its place in the stream, that it has missed these sequence numbers. */
  launchGap({slot}: Destination, sequence: number, endKnown: boolean): void {
    const gap = {kind: 'gap', count: 1, sequence, author: NOBODY, counter: Number(endKnown), body: NO_BODY} as const
    this.ledger.launch({...gap, audience: only(slot, WHOLE)}, undefined, 0)
  }

  /** Tells one destination what it is owed, so that the knowledge outlives this broker. */
  launchOwed({slot}: Destination, id: string, counter: number): void {
    const owed = {kind: 'owed', count: 0, sequence: 0, author: {id, name: ''}, counter, body: NO_BODY} as const
    this.ledger.launch({...owed, audience: only(slot, WHOLE)}, undefined, 0)
  }

  /** The files that the destination is in the middle of, or waiting for. */
  *transfersTo(destination: Destination): Generator<[Session, Transfer]> {
    for (const session of this.sessions) {
      const {transfer} = session
      if (transfer?.takers?.has(destination) || transfer?.waiting.has(destination)) yield [session, transfer]
    }
  }

  /** Gives up on all that is in flight to the destination. Returns the first sequence number of that. */
  writeOff(destination: Destination, lapse: Lapse): number {
    let first = this.ledger.sequence
    for (const [{entry}, {skip}] of this.ledger.unsettled(destination)) first = Math.min(first, entry.sequence + skip)
    this.ledger.settle(destination, this.ledger.mark, lapse)
    for (const [session, transfer] of this.transfersTo(destination)) {
      first = Math.min(first, transfer.sequence)
      withdraw(transfer, destination)
      session.judge(destination.name, transfer.counter, transfer.counter + 1, lapse)
    }
    return first
  }

  /** Sends a new run what its last one had not processed, ahead of anything newer. */
  replay(old: Destination, heir: Destination): void {
    this.seating.arrange()
    for (const [{entry, session, slack}, {skip, again}] of this.ledger.unsettled(old)) {
      heir.catchingUp = true
      if (entry.kind === 'end') this.needAgain(heir, session!, entry)
      else {
        const audience = only(heir.slot, {skip, again: again || entry.mark < old.awayAtMark})
        this.ledger.launch({...entry, audience}, session, slack)
      }
    }
    for (const [session, transfer] of this.transfersTo(old)) {
      heir.catchingUp = true
      withdraw(transfer, old)
      this.needAgain(heir, session, transfer)
    }
  }

  /** A file's chunks are freed once received, so only its publisher can supply them again. */
  private needAgain(heir: Destination, session: Session, file: Pick<Entry, 'counter' | 'sequence'>): void {
    const {transfer} = session
    if (transfer?.counter !== file.counter || !session.reliable) return this.forfeit(heir, session, file)
    if (!transfer.takers && transfer.waiting.size === 0) session.stream.send(REREAD, {counter: file.counter})
    transfer.waiting.add(heir)
  }

  private forfeit(destination: Destination, session: Session, file: Pick<Entry, 'counter' | 'sequence'>): void {
    this.launchGap(destination, file.sequence, true)
    session.judge(destination.name, file.counter, file.counter + 1, FAILED)
  }

  private dropTransfer(session: Session): void {
    const {transfer} = session
    if (!transfer) return
    session.transfer = undefined
    if (transfer.takers) this.launchFilePart(session, transfer, 'abort', EVERYBODY, NO_BODY, 0)
    // Those of a second pass were promised a file that others have; a first pass cut short was never a message.
    const retakers = [...(transfer.takers ?? [])].filter(([, part]) => part.again).map(([taker]) => taker)
    for (const destination of [...transfer.waiting, ...retakers]) this.forfeit(destination, session, transfer)
  }

  private slackOf(now: number, session: Session): number {
    const {present, missing, require} = this.seating.rollCall(now)
    return Math.max(0, present.length - requiredOf(session.require ?? require, present.length + missing.length))
  }

  private launch(now: number, session: Session, parcel: Parcel, slack: number): void {
    if (parcel.kind === 'messages') return this.launchBatch(now, session, parcel.batch, slack)
    if (parcel.kind === 'file') return this.beginPass(now, session, parcel.file, slack)
    const {transfer} = session
    if (!transfer?.takers) return void this.context.counts.senselessFeedback++
    if (parcel.kind === 'chunk') {
      transfer.sentBytes += parcel.chunk.length
      this.bytes += parcel.chunk.length
      if (transfer.takers.size > 0) this.launchFilePart(session, transfer, 'chunk', EVERYBODY, parcel.chunk, slack)
      return
    }
    const audience = audienceOf(transfer.takers)
    transfer.takers = undefined
    this.launchFilePart(session, transfer, 'end', audience, Buffer.from(parcel.sha256, 'hex'), slack)
    if (transfer.waiting.size > 0) session.stream.send(REREAD, {counter: transfer.counter})
    if (!session.reliable) session.announce(this.seating.rollCall(now))
    session.noteLaunch(transfer.counter + 1)
  }

  private launchBatch(now: number, session: Session, batch: Batch, slack: number): void {
    const {counter, count, packed: body} = batch
    this.dropTransfer(session)
    const audience = this.address(now, session, counter, count)
    const {author} = session
    const entry = {kind: 'messages', count, sequence: this.number(count), author, counter, audience, body} as const
    if (session.reliable) this.ledger.launch(entry, session, slack)
    else this.loose.append({...entry, mark: 0})
    this.bytes += batch.payloadBytes
    session.noteLaunch(counter + count)
  }

  private beginPass(now: number, session: Session, file: BodyOf<typeof FILE>, slack: number): void {
    const {counter} = file
    let {transfer} = session
    const takers = new Map<Destination, Part>()
    if (transfer?.counter === counter && !transfer.takers) {
      for (const destination of transfer.waiting) takers.set(destination, AGAIN)
      transfer.waiting.clear()
    } else {
      this.dropTransfer(session)
      const audience = this.address(now, session, counter, 1)
      for (const destination of this.seating.served) {
        const part = partOf(audience, destination.slot)
        if (part) takers.set(destination, part)
      }
      transfer = session.transfer = {counter, sequence: this.number(1), takers, waiting: new Set(), sentBytes: 0}
      if (session.reliable) session.noteLaunch(counter + 1)
    }
    transfer.takers = takers
    transfer.sentBytes = 0
    this.launchFilePart(session, transfer, 'file', audienceOf(takers), encodeDescription(file), slack)
  }

  private launchFilePart(
    session: Session,
    {counter, sequence}: Transfer,
    kind: Entry['kind'],
    audience: Audience,
    body: Buffer,
    slack: number,
  ): void {
    const count = Number(kind === 'end')
    this.ledger.launch({kind, count, sequence, author: session.author, counter, audience, body}, session, slack)
  }

  private number(count: number): number {
    this.messages += count
    this.context.counts.messagesLaunched += count
    return (this.ledger.sequence += count) - count
  }

  /** A new message is for everybody who is staying. One launched by an earlier broker keeps its destinations. */
  private address(now: number, session: Session, counter: number, count: number): Audience {
    const {resume} = session
    const {leavers} = this.seating
    session.announce(this.seating.rollCall(now))
    const resent = resume !== undefined && counter < resume.sent
    if (!resent && leavers.length === 0) return EVERYBODY
    if (resent && counter < resume.launched) return this.addressOwed(session, resume, counter, count)

    const exceptions = new Map<number, Part>()
    if (resent) {
      const debts = new Map(resume.owed.map((debt) => [debt.name, debt]))
      for (const destination of this.seating.served) {
        if (mayHaveSeen(destination, debts.get(destination.name), counter)) exceptions.set(destination.slot, AGAIN)
      }
    }
    for (const {slot} of leavers) exceptions.set(slot, NOTHING)
    return {only: false, exceptions}
  }

  private addressOwed(session: Session, {owed}: Resume, counter: number, count: number): Audience {
    const exceptions = new Map<number, Part>()
    for (const debt of owed) {
      const {name, from, to} = debt
      if (from >= counter + count || to <= counter) continue
      const destination = this.seating.named(name)
      const skip = Math.max(0, from - counter)
      if (destination && destination.state !== 'lost') {
        exceptions.set(destination.slot, {skip, again: mayHaveSeen(destination, debt, counter)})
      } else {
        session.judge(name, counter + skip, counter + count, destination ? {reason: 'timeout'} : FAILED)
        this.seating.noteMissed(name, this.ledger.sequence, false)
      }
    }
    return {only: true, exceptions}
  }
}

/** A resent message is new to a name only if the publisher has known its present run since before first sending it. */
function mayHaveSeen(
  {addressee, state}: Destination,
  debt: Resume['owed'][number] | undefined,
  counter: number,
): boolean {
  return debt?.instance !== addressee.instance || state === 'away' || counter < debt.doubtBelow
}

function audienceOf(takers: ReadonlyMap<Destination, Part>): Audience {
  return {only: true, exceptions: new Map([...takers].map(([{slot}, part]) => [slot, part]))}
}

function withdraw(transfer: Transfer, destination: Destination): void {
  transfer.takers?.delete(destination)
  transfer.waiting.delete(destination)
}
