import type {Failure} from '../../errors.js'
import {LIMITS} from '../../limits.js'
import {RecentMap} from '../../util/recent-map.js'
import type {Instance} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import {INVITE, JOIN, REJECT} from '../../wire/messages/ring.js'
import type {Entry, Stamp} from '../../wire/messages/ring-fields.js'
import type {Context} from '../context.js'
import type {Checks} from '../detector/failure-detector.js'
import type {Recipient, Sender} from '../transport/transport.js'
import {isPresent, retires, View} from '../view/view.js'
import type {Draft} from '../view/view-builder.js'
import type {Replica} from '../view/view-store.js'
import {type Inquire, reconcile, shifted} from './merge.js'
import {nameTaken, RING_FULL, superseded} from './rejections.js'

const INVITE_GAP_MS = 30
const INVITATION_LIFE_MS = 15_000
const MAX_APPLICANTS = 1024
const CHECKS_BEFORE_GIVING_UP = 5

interface Invitation {
  readonly nonce: number
  readonly atMs: number
  readonly alone: boolean
}

/** A member that has answered the challenge, with as much of its view as is wanted. */
export interface Applicant {
  readonly from: Sender
  readonly stamp: Stamp
  readonly self: Entry
  /** Its whole view, when that holds news. */
  readonly ring: View | undefined
  readonly entries: readonly Entry[]
  readonly stem: string | null
  readonly atMs: number
}

export interface AdmissionSink {
  applied(now: number): void
  /** That ring's view descends from this one, so this member is the one that must ask to join. */
  outdated(now: number, from: Sender): void
  superseded(failure: Failure): void
}

/** The leader's door. A lone newcomer, a restarted member and a whole other ring all come in the same way. */
export class Admissions {
  private readonly invitations = new RecentMap<Instance, Invitation | null>(INVITATION_LIFE_MS, LIMITS.members)
  private readonly applicants = new Map<Instance, Applicant>()

  constructor(
    private readonly context: Context,
    private readonly replica: Replica,
    private readonly checks: Checks,
    private readonly sink: AdmissionSink,
  ) {
    context.courier.on(JOIN, (now, join, from) => this.onJoin(now, join, from))
  }

  invite(now: number, instance: Instance, to: Recipient, alone: boolean): void {
    const earlier = this.invitations.get(now, instance)
    if (this.applicants.has(instance) || (earlier && now < earlier.atMs + INVITE_GAP_MS)) return
    const nonce = earlier?.alone === alone ? earlier.nonce : this.context.nonce()
    this.invitations.set(now, instance, {nonce, atMs: now, alone})
    this.context.courier.insist(now, to, INVITE, {to: instance, nonce, alone})
  }

  isMerging({leader}: Stamp): boolean {
    return [...this.applicants.values()].some(({ring}) => ring?.stamp.leader === leader)
  }

  reject(now: number, to: Sender, name: string, failure: Failure, freeName: string | null = null): void {
    this.context.courier.send(now, to, REJECT, {to: to.instance, name, failure, freeName})
  }

  clear(): void {
    this.applicants.clear()
  }

  /** Writes into the draft those whose claims have all been checked, and returns them. */
  admit(now: number, draft: Draft): Applicant[] {
    const admitted: Applicant[] = []
    for (const [instance, applicant] of this.applicants) {
      const expired = now > applicant.atMs + CHECKS_BEFORE_GIVING_UP * this.context.timing.checkMs
      const outcome = expired ? 'refused' : this.consider(now, draft, applicant)
      if (outcome !== 'waiting') this.applicants.delete(instance)
      if (outcome === 'admitted') admitted.push(applicant)
    }
    return admitted
  }

  private onJoin(now: number, {nonce, view: snapshot, stem}: BodyOf<typeof JOIN>, from: Sender): void {
    const {replica} = this
    const invitation = this.invitations.get(now, from.instance)
    const shiftMs = replica.ringTime(now) - snapshot.clockMs
    const view = View.from({...snapshot, entries: snapshot.entries.map((entry) => shifted(entry, shiftMs))})
    const self = view.find(from.instance)
    if (invitation?.nonce !== nonce || self?.state !== 'alive' || this.applicants.size >= MAX_APPLICANTS) {
      return void this.context.counts.ringMessagesIgnored++
    }
    this.invitations.set(now, from.instance, null)
    this.checks.noteAlive(now, from.instance)
    const isNews = !replica.view.covers(view.stamp)
    if (isNews && view.covers(replica.view.stamp)) return this.sink.outdated(now, from)
    const ring = isNews && !invitation.alone ? view : undefined
    const entries = ring ? [...ring.entries.values()].sort((a, b) => a.seniority - b.seniority) : [self]
    this.applicants.set(from.instance, {from, stamp: view.stamp, self, ring, entries, stem, atMs: now})
    this.sink.applied(now)
  }

  private consider(now: number, draft: Draft, applicant: Applicant): 'waiting' | 'refused' | 'admitted' {
    const {self, ring, entries} = applicant
    const inquire: Inquire = (entry) => this.checks.evidence(now, entry, applicant.atMs)
    const merged = entries.map((theirs) => reconcile(draft.get(theirs.name), theirs, inquire, draft.atMs))
    if (!merged.every((entry) => entry !== undefined)) return 'waiting'

    const fate = merged.find(({name}) => name === self.name)!
    if (this.refuses(now, draft, applicant, fate)) return 'refused'
    const ownFate = merged.find(({name}) => name === this.replica.self.name)
    if (ownFate && retires(ownFate, this.context.instance)) {
      this.sink.superseded(superseded(ownFate))
      return 'refused'
    }
    for (const entry of merged) draft.put(this.credited(draft.get(entry.name), entry, ring !== undefined))
    if (ring) {
      draft.absorb(ring)
      this.context.counts.merges++
    }
    return 'admitted'
  }

  private refuses(now: number, draft: Draft, {from, self, stem}: Applicant, fate: Entry): boolean {
    const listed = draft.get(self.name)
    // A stalled holder is still a process, and a default name has no claim to replace it.
    const yields = stem !== null && listed !== undefined && this.checks.of(listed.instance)?.verdict === 'stalled'
    if (retires(listed, self.instance)) this.reject(now, from, self.name, superseded(listed!))
    else if (listed && (fate.instance !== self.instance || yields)) {
      this.reject(now, from, self.name, nameTaken(listed), stem && freeName(draft, stem, self))
    } else if (!isPresent(listed) && this.isFull(draft)) this.reject(now, from, self.name, RING_FULL)
    else return false
    return true
  }

  private isFull(draft: Draft): boolean {
    const mayBeFull = this.replica.view.entries.size + MAX_APPLICANTS >= LIMITS.members
    return mayBeFull && draft.entries.filter(isPresent).length >= LIMITS.members
  }

  /** Records who noticed a new run, and how. */
  private credited(before: Entry | undefined, entry: Entry, byMerge: boolean): Entry {
    if (!before || before.instance === entry.instance) return entry
    const sighting = this.checks.of(before.instance)?.successor
    if (sighting?.instance === entry.instance)
      return {...entry, detectedBy: sighting.detectedBy, witness: sighting.witness}
    return {...entry, detectedBy: byMerge ? 'merge' : 'proclaim', witness: null}
  }
}

/** The numbered name that this address had before, if any, since that makes it a restart; else the first one free. */
function freeName(draft: Draft, stem: string, applicant: Entry): string | null {
  const {address} = applicant.adapters[0]!
  const isNumbered = (name: string): boolean => name.startsWith(`${stem}-`) && /^\d+$/.test(name.slice(stem.length + 1))
  const former = draft.entries.find(
    (entry) => isPresent(entry) && isNumbered(entry.name) && entry.adapters[0]!.address === address,
  )
  if (former && former.name !== applicant.name) return former.name
  let number = 2
  while (isPresent(draft.get(`${stem}-${number}`))) number++
  const name = `${stem}-${number}`
  return Buffer.byteLength(name) <= LIMITS.nameBytes ? name : null
}
