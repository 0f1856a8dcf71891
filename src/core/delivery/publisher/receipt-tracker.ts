import {byName} from '../../names.js'
import type {Resume, RollCall, Verdict} from '../../wire/messages/publisher.js'
import {type Completion, type Lapse, type Missing, type Outcome, requiredOf, type Share} from '../receipt.js'

/** A name that some message was meant for. */
interface Recipient {
  readonly name: string
  readonly bit: bigint
  wasPresent: boolean
  /** The first reason why it lacks a message. */
  lapse: Lapse | undefined
  /** A message never reached it, and it has not been heard from since, so it may not know. */
  unaware: boolean
}

/** The destinations of the messages launched under one roll call. */
interface Cohort {
  readonly present: readonly {readonly recipient: Recipient; readonly instance: string}[]
  readonly mask: bigint
  readonly missing: readonly Missing[]
  readonly required: number
  /** Those that `--expect` names. */
  readonly essential: bigint
}

/** Messages in a row whose fate has been the same so far. */
interface Run {
  first: number
  end: number
  readonly cohort: Cohort
  /** One bit for each destination that has them, and the count of those bits. */
  has: bigint
  count: number
  /** One bit for each destination that has not answered either way. */
  undecided: bigint
  readonly lapses: Missing[]
}

/** A publisher's account of who has what. It outlives any broker, and it alone makes the receipt. */
export class Roll {
  /** The counter of the first message without destinations. */
  launched = 0
  /** The counter of the first message whose outcome has not been given. */
  concluded = 0
  reliable = true
  private readonly recipients = new Map<string, Recipient>()
  /** Those not yet decided for everybody, in order. */
  private readonly runs: Run[] = []
  private rollCall: RollCall = {present: [], missing: [], require: {percent: 100}}
  /** The counter after the last message sent to an earlier broker, which may have passed it on without a word. */
  private resentBelow = 0
  /** What `resentBelow` was when each run of the roll call was first named, by instance. */
  private doubts = new Map<string, number>()
  private cohort: Cohort | undefined
  private allComplete = true

  constructor(
    private readonly require: Share | undefined,
    private readonly expect: readonly string[],
  ) {}

  /** The counter of the first message that somebody may still need. */
  get settled(): number {
    return this.runs[0]?.first ?? this.launched
  }

  call(rollCall: RollCall): void {
    this.rollCall = rollCall
    this.doubts = new Map(rollCall.present.map(({instance}) => [instance, this.doubtBelow(instance)]))
    this.cohort = undefined
  }

  /** The expected names, and enough others, are there. */
  isQuorate(): boolean {
    const {present} = this.rollCall
    const names = new Set(present.map(({name}) => name))
    const required = this.required(present.length + this.absentees().length)
    return present.length >= required && this.expect.every((name) => names.has(name))
  }

  launch(end: number): void {
    if (end <= this.launched) return
    const cohort = (this.cohort ??= this.enrol())
    this.runs.push({first: this.launched, end, cohort, has: 0n, count: 0, undecided: cohort.mask, lapses: []})
    this.launched = end
  }

  judge({name, from, to, lapse}: Verdict): void {
    const recipient = this.recipients.get(name)
    if (!recipient || from >= to) return
    const first = this.splitAt(from)
    const end = this.splitAt(to)
    for (let index = first; index < end; index++) decide(this.runs[index]!, recipient, lapse)
  }

  /** Decides against everybody who has not answered for the messages below `end`. */
  writeOff(end: number, lapse: Lapse): void {
    for (const run of this.runs.slice(0, this.splitAt(end))) {
      for (const {recipient} of run.cohort.present) decide(run, recipient, lapse)
    }
  }

  /** Gives each outcome that has become known, in order. */
  conclude(completed: ((completion: Completion) => void) | undefined, unknown = false): void {
    for (let run = this.runs[this.indexOf(this.concluded)]; run; run = this.runs[this.indexOf(this.concluded)]) {
      if (!this.reliable) run.undecided = 0n
      const complete = isComplete(run)
      if (!complete && run.undecided !== 0n) break
      this.allComplete &&= this.reliable ? complete : isSent(run.cohort)
      this.concluded = run.end
      completed?.({first: run.first, count: run.end - run.first, ...this.outcomeOf(run, unknown)})
    }
    const open = this.runs.findIndex((run) => run.undecided !== 0n || run.first >= this.concluded)
    this.runs.splice(0, open === -1 ? this.runs.length : open)
  }

  /** For the publication as a whole, so far. */
  outcome(unknown: boolean): Outcome {
    // With nothing sent, there is still an answer to who would have got it.
    if (this.launched === 0) this.cohort ??= this.enrol()
    const undecided = this.runs.reduce((mask, run) => mask | run.undecided, 0n)
    const delivered: string[] = []
    const missing: Missing[] = []
    for (const {name, bit, lapse} of [...this.recipients.values()].sort(byName)) {
      if (lapse || undecided & bit) missing.push({name, ...(lapse ?? {reason: 'pending'})})
      else delivered.push(name)
    }
    const lacking = new Set(missing.map(({name}) => name))
    const whole = this.allComplete && !this.expect.some((name) => lacking.has(name))
    if (!this.reliable) {
      const anybody = [...this.recipients.values()].some(({wasPresent}) => wasPresent)
      const status = unknown ? 'unknown' : anybody ? (whole ? 'sent' : 'partial') : 'undelivered'
      return {status, required: 0, delivered: [], missing}
    }
    const required = this.required(this.recipients.size)
    return {status: statusOf(whole && delivered.length >= required, delivered, unknown), required, delivered, missing}
  }

  /** What the next broker must know, when messages below `sent` have gone to an earlier one. */
  resume(sent: number, launchedAgoMs: number): Resume {
    this.resentBelow = sent
    const owed = new Map<string, Omit<Resume['owed'][number], 'doubtBelow'>>()
    for (const {first, end, cohort, undecided} of this.runs) {
      for (const {recipient, instance} of cohort.present) {
        const {name, bit} = recipient
        if (undecided & bit) owed.set(name, {name, instance, from: first, ...owed.get(name), to: end})
      }
    }
    const {launched} = this
    for (const {name, instance} of this.rollCall.present) {
      if (!owed.has(name)) owed.set(name, {name, instance, from: launched, to: launched})
    }
    const writtenOff = [...this.recipients.values()].filter(({unaware}) => unaware).map(({name}) => name)
    const debts = [...owed.values()].map((debt) => ({...debt, doubtBelow: this.doubtBelow(debt.instance)}))
    return {launched, sent, launchedAgoMs, owed: debts, writtenOff}
  }

  private doubtBelow(instance: string): number {
    return this.doubts.get(instance) ?? this.resentBelow
  }

  private required(expected: number): number {
    return requiredOf(this.require ?? this.rollCall.require, expected)
  }

  private absentees(): Missing[] {
    const {present, missing} = this.rollCall
    const known = new Set([...present, ...missing].map(({name}) => name))
    const unheardOf = [...new Set(this.expect)].filter((name) => !known.has(name))
    return [...missing, ...unheardOf.map((name) => ({name, reason: 'absent' as const}))]
  }

  private enrol(): Cohort {
    const present = this.rollCall.present.map(({name, instance}) => ({recipient: this.recipient(name), instance}))
    for (const {recipient} of present) recipient.wasPresent = true
    const missing = this.absentees()
    for (const {name, ...lapse} of missing) {
      const recipient = this.recipient(name)
      // For the publication as a whole, one that was there for its beginning has died during it.
      recipient.unaware = true
      recipient.lapse ??= recipient.wasPresent && lapse.reason === 'absent' ? {reason: 'failed'} : lapse
    }
    return {
      present,
      mask: present.reduce((mask, {recipient}) => mask | recipient.bit, 0n),
      missing,
      required: this.required(present.length + missing.length),
      essential: this.expect.reduce((mask, name) => mask | this.recipient(name).bit, 0n),
    }
  }

  private recipient(name: string): Recipient {
    const {recipients} = this
    const known = recipients.get(name)
    if (known) return known
    const recipient = {name, bit: 1n << BigInt(recipients.size), wasPresent: false, lapse: undefined, unaware: false}
    recipients.set(name, recipient)
    return recipient
  }

  /** The index of the first run that ends after `counter`. */
  private indexOf(counter: number): number {
    let [low, high] = [0, this.runs.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if (this.runs[middle]!.end <= counter) low = middle + 1
      else high = middle
    }
    return low
  }

  /** Makes `counter` the beginning of a run, and returns that run's index. */
  private splitAt(counter: number): number {
    const index = this.indexOf(counter)
    const run = this.runs[index]
    if (!run || run.first >= counter) return index
    this.runs.splice(index, 0, {...run, end: counter, lapses: [...run.lapses]})
    run.first = counter
    return index + 1
  }

  private outcomeOf(run: Run, unknown: boolean): Outcome {
    const {cohort} = run
    const namesIn = (mask: bigint): string[] =>
      cohort.present.filter(({recipient}) => mask & recipient.bit).map(({recipient}) => recipient.name)
    const pending = namesIn(run.undecided).map((name) => ({name, reason: 'pending' as const}))
    const missing = [...cohort.missing, ...run.lapses, ...pending].sort(byName)
    if (!this.reliable) {
      const status = unknown ? 'unknown' : isSent(cohort) ? 'sent' : cohort.mask === 0n ? 'undelivered' : 'partial'
      return {status, required: 0, delivered: [], missing}
    }
    const delivered = namesIn(run.has).sort()
    return {status: statusOf(isComplete(run), delivered, unknown), required: cohort.required, delivered, missing}
  }
}

function decide(run: Run, recipient: Recipient, lapse: Lapse | undefined): void {
  if (!(run.undecided & recipient.bit)) return
  run.undecided ^= recipient.bit
  recipient.unaware = lapse !== undefined && ['absent', 'failed', 'timeout'].includes(lapse.reason)
  if (lapse) {
    run.lapses.push({name: recipient.name, ...lapse})
    recipient.lapse ??= lapse
  } else {
    run.has |= recipient.bit
    run.count++
  }
}

function isComplete({count, has, cohort}: Run): boolean {
  return count >= cohort.required && (has & cohort.essential) === cohort.essential
}

function isSent({mask, essential}: Cohort): boolean {
  return mask !== 0n && (mask & essential) === essential
}

function statusOf(complete: boolean, delivered: readonly string[], unknown: boolean): Outcome['status'] {
  if (complete) return 'complete'
  if (unknown) return 'unknown'
  return delivered.length > 0 ? 'partial' : 'undelivered'
}
