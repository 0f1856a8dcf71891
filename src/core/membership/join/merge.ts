// Decides one name's entry when two views meet. `ours` is the leader's, and `theirs` the joiner's.
//
// Invariants:
// 1. Their word alone never makes a run alive: it must answer a probe. Our own live entry is already being watched.
// 2. A run that has left, or that a later run has retired, never comes back.
// 3. History only grows: the result has the higher restart count and, up to a bound, the retired runs of both.
// 4. Start times only choose between two runs of which neither knows the other, and both or neither answer.
// 5. While a probe is open there is no result, so a view never holds a guess.
//
// | the two entries                | and                        | result                                       |
// | ------------------------------ | -------------------------- | -------------------------------------------- |
// | only theirs                    |                            | theirs, probed if it is present              |
// | one run                        | the same state             | ours                                         |
// |                                | either has left            | left                                         |
// |                                | else, it answers           | alive                                        |
// |                                | else, either has it failed | failed, for that side's cause                |
// |                                | else                       | what the probe found                         |
// | two runs, one retires another  | each retires the other     | ours, failed if it was present               |
// |                                | ours retires theirs        | ours                                         |
// |                                | theirs retires ours        | theirs, probed if it is present              |
// | two unrelated runs, so each    | both answer                | the older; its twin may never join           |
// | that is present is probed      | one answers                | that one, as a restart of the other          |
// |                                | neither answers            | the younger, as a restart of the other       |
import {LIMITS} from '../../limits.js'
import type {Instance} from '../../wire/fields.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {ProbeVerdict} from '../detector/suspicion.js'
import {isPresent, retires} from '../view/view.js'

const EARLIER_RUNS_KEPT = 8

export type Evidence = ProbeVerdict | 'alive'
/** Undefined while that instance is still being probed. */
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
  if (!ours) return probed(theirs, inquire, atMs)
  if (ours.instance === theirs.instance) return sameRun(ours, theirs, inquire, atMs)

  const oursRetired = retires(theirs, ours.instance)
  const theirsRetired = retires(ours, theirs.instance)
  if (oursRetired && theirsRetired) return retireBoth(ours, theirs, atMs)
  if (theirsRetired) return withAncestry(ours, theirs)
  if (!oursRetired) return unrelatedRuns(ours, theirs, inquire, atMs)
  const successor = probed(theirs, inquire, atMs)
  return successor && withAncestry(successor, ours)
}

function probed(entry: MemberEntry, inquire: Inquire, atMs: number): MemberEntry | undefined {
  if (!isPresent(entry)) return entry
  const evidence = inquire(entry)
  return evidence && withEvidence(entry, evidence, atMs)
}

function sameRun(ours: MemberEntry, theirs: MemberEntry, inquire: Inquire, atMs: number): MemberEntry | undefined {
  const hasNewerMeta = theirs.bulletin.edition > ours.bulletin.edition
  const known = withAncestry(
    hasNewerMeta ? {...ours, bulletin: theirs.bulletin, adapters: theirs.adapters} : ours,
    theirs,
  )
  if (ours.state === theirs.state || ours.state === 'left') return known

  // Event ids derive from the revision, so it must pass every one that either side has used.
  const revised = {...known, revision: Math.max(ours.revision, theirs.revision)}
  const inTheirState = {...revised, state: theirs.state, cause: theirs.cause, changedAtMs: theirs.changedAtMs}
  if (theirs.state === 'left') return inTheirState

  // An entry that retires its own run comes from `retireBoth`.
  const evidence = retires(known, known.instance) ? 'crashed' : inquire(known)
  if (!evidence) return undefined
  if (evidence === 'alive') return withEvidence(revised, evidence, atMs)
  if (ours.state === 'failed') return known
  return theirs.state === 'failed' ? inTheirState : withEvidence(revised, evidence, atMs)
}

function unrelatedRuns(
  ours: MemberEntry,
  theirs: MemberEntry,
  inquire: Inquire,
  atMs: number,
): MemberEntry | undefined {
  const [ourFate, theirFate] = [ours, theirs].map((entry) => (isPresent(entry) ? inquire(entry) : lastFate(entry)))
  if (!ourFate || !theirFate) return undefined
  const theirsProbed = isPresent(theirs) ? withEvidence(theirs, theirFate, atMs) : theirs
  const oursIsOlder = ours.startedAtMs <= theirs.startedAtMs
  if (ourFate === 'alive' && theirFate === 'alive') {
    const [holder, twin] = oursIsOlder ? [ours, theirs] : [theirsProbed, ours]
    return withAncestry(holder, {...twin, unburied: [...twin.unburied, twin.instance]})
  }
  const oursWins = ourFate === 'alive' || (theirFate !== 'alive' && !oursIsOlder)
  return oursWins ? succeeding(ours, theirs, theirFate) : succeeding(theirsProbed, ours, ourFate)
}

/** Each side has seen the other's run superseded by its own. Neither may return, so both must go. */
function retireBoth(ours: MemberEntry, theirs: MemberEntry, atMs: number): MemberEntry {
  const entry = withAncestry(ours, theirs)
  return isPresent(entry) ? withEvidence(entry, 'crashed', atMs) : entry
}

function lastFate({state, cause}: MemberEntry): Evidence {
  return state === 'left' ? 'left' : (cause ?? 'unreachable')
}

/** `run`, recorded as a restart of `earlier`. */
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
