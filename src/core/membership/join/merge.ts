// Decides one name's entry when two views meet. No clock is trusted and no claim of life is believed unchecked.
import {LIMITS} from '../../limits.js'
import type {Instance} from '../../wire/fields.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {ProbeVerdict} from '../detector/suspicion.js'
import {isPresent, retires} from '../view/view.js'

const EARLIER_RUNS_KEPT = 8

export type Evidence = ProbeVerdict | 'alive'
/** Undefined while the check of that instance is still running. */
export type Inquire = (entry: MemberEntry) => Evidence | undefined

/** The entry in the state that the evidence shows. */
export function withEvidence(entry: MemberEntry, evidence: Evidence, atMs: number): MemberEntry {
  const next = {...entry, revision: entry.revision + 1, changedAtMs: atMs, cause: null}
  if (evidence === 'alive' || evidence === 'stalled' || evidence === 'left') {
    return evidence === entry.state ? entry : {...next, state: evidence}
  }
  return {...next, state: 'failed', cause: evidence === 'replaced' ? 'crashed' : evidence}
}

/** Moves an entry from one ring's clock to another's. */
export function shifted(entry: MemberEntry, byMs: number): MemberEntry {
  return {
    ...entry,
    startedAtMs: entry.startedAtMs + byMs,
    changedAtMs: entry.changedAtMs + byMs,
    restartedAtMs: entry.restartedAtMs.map((atMs) => atMs + byMs),
  }
}

/** Returns `ours` itself when it stands unchanged, and undefined when evidence is still missing. */
export function mergeEntry(
  ours: MemberEntry | undefined,
  theirs: MemberEntry,
  inquire: Inquire,
  atMs: number,
): MemberEntry | undefined {
  const confirmed = (entry: MemberEntry): MemberEntry | undefined => {
    if (entry === ours || !isPresent(entry)) return entry
    const evidence = inquire(entry)
    return evidence && withEvidence(entry, evidence, atMs)
  }
  if (!ours) return confirmed(theirs)
  if (ours.instance === theirs.instance) return sameRun(ours, theirs, inquire, atMs)

  const oursRetired = retires(theirs, ours.instance)
  const theirsRetired = retires(ours, theirs.instance)
  if (oursRetired && theirsRetired) return retireBoth(ours, theirs, atMs)
  if (theirsRetired) return withAncestry(ours, theirs)
  if (oursRetired) {
    const winner = confirmed(theirs)
    return winner && withAncestry(winner, ours)
  }

  const [ourFate, theirFate] = [ours, theirs].map((entry) => (isPresent(entry) ? inquire(entry) : lastFate(entry)))
  if (!ourFate || !theirFate) return undefined
  const oursIsOlder = ours.startedAtMs <= theirs.startedAtMs
  if (ourFate === 'alive' && theirFate === 'alive') {
    const [holder, twin] = oursIsOlder ? [ours, theirs] : [confirmed(theirs)!, ours]
    return withAncestry(holder, {...twin, unburied: [...twin.unburied, twin.instance]})
  }
  const oursWins = ourFate === 'alive' || (theirFate !== 'alive' && !oursIsOlder)
  return oursWins ? succeeding(ours, theirs, theirFate) : succeeding(confirmed(theirs)!, ours, ourFate)
}

function sameRun(ours: MemberEntry, theirs: MemberEntry, inquire: Inquire, atMs: number): MemberEntry | undefined {
  const bulletin = theirs.bulletin.edition > ours.bulletin.edition ? theirs.bulletin : ours.bulletin
  const known = withAncestry(bulletin === ours.bulletin ? ours : {...ours, bulletin}, theirs)
  if (ours.state === theirs.state || ours.state === 'left') return known
  const revised = {...known, revision: Math.max(ours.revision, theirs.revision)}
  const asTheySay = {...revised, state: theirs.state, cause: theirs.cause, changedAtMs: theirs.changedAtMs}
  if (theirs.state === 'left') return asTheySay
  const evidence = retires(known, known.instance) ? 'crashed' : inquire(ours)
  if (!evidence) return undefined
  if (evidence === 'alive') return withEvidence(revised, evidence, atMs)
  if (ours.state === 'failed') return known
  return theirs.state === 'failed' ? asTheySay : withEvidence(revised, evidence, atMs)
}

/** Each side has seen the other's run superseded by its own. Neither may return, so both must go. */
function retireBoth(ours: MemberEntry, theirs: MemberEntry, atMs: number): MemberEntry {
  const entry = withAncestry(ours, theirs)
  return isPresent(entry) ? withEvidence(entry, 'crashed', atMs) : entry
}

function lastFate({state, cause}: MemberEntry): Evidence {
  return state === 'left' ? 'left' : (cause ?? 'unreachable')
}

function succeeding(run: MemberEntry, earlier: MemberEntry, fate: Evidence): MemberEntry {
  const mayLive = fate === 'stalled' || fate === 'unreachable'
  return withAncestry(run, {
    ...earlier,
    restarts: earlier.restarts + 1,
    restartedAtMs: [...earlier.restartedAtMs, run.startedAtMs].slice(-LIMITS.restartHistory),
    retired: [...earlier.retired, earlier.instance],
    unburied: mayLive ? [...earlier.unburied, earlier.instance] : earlier.unburied,
  })
}

/** Adds what `other` knows of the name's past. */
function withAncestry(entry: MemberEntry, other: MemberEntry): MemberEntry {
  const {restarts, restartedAtMs} = other.restarts > entry.restarts ? other : entry
  const retired = union(other.retired, entry.retired)
  const unburied = union(other.unburied, entry.unburied)
  const unchanged = restarts === entry.restarts && retired === entry.retired && unburied === entry.unburied
  return unchanged ? entry : {...entry, restarts, restartedAtMs, retired, unburied}
}

function union(added: readonly Instance[], known: readonly Instance[]): readonly Instance[] {
  const news = added.filter((instance) => !known.includes(instance))
  return news.length === 0 ? known : [...known, ...news].slice(-EARLIER_RUNS_KEPT)
}
