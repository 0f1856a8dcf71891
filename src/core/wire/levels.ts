// A level numbers what a release can do on the wire. See docs/internals/wire.md.
import {MusterError} from '../errors.js'

/** The same as in package.json. */
export const VERSION = '0.2.0'
export const LEVEL = 2
/** The level of release 0.1.0, which does not say so: whatever names no level has this one. */
export const FIRST_LEVEL = 1

/** The first release of each level. */
const RELEASES: Readonly<Record<number, string>> = {1: '0.1.0', 2: '0.2.0'}
const NAMES_SHOWN = 10

export interface Leveled {
  readonly name: string
  readonly level: number
}

/** For a member whose version is not known. Level 1 had a single release. */
export function impliedVersion(level: number): string | null {
  return level === FIRST_LEVEL ? RELEASES[FIRST_LEVEL]! : null
}

/** The level of a cluster or any other group, as far as this release knows levels. */
export function lowestLevel(members: readonly Leveled[]): number {
  return members.reduce((lowest, {level}) => Math.min(lowest, level), LEVEL)
}

export function namesBelow(level: number, members: readonly Leveled[]): string[] {
  return members.filter((member) => member.level < level).map(({name}) => name)
}

/** The refusal of `feature`, such as "--tag", which needs `level` of the members named. */
export function tooOldError(feature: string, level: number, names: readonly string[]): MusterError {
  const release = RELEASES[level]
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : ''
  const who = `${names.slice(0, NAMES_SHOWN).join(', ')}${more} ${names.length === 1 ? 'runs' : 'run'}`
  return new MusterError('TOO_OLD', `${feature} needs muster ${release} or later, but ${who} an older release.`, [
    "Upgrade muster there and restart it. `muster members` shows each member's version.",
  ])
}

/** Throws `TOO_OLD` unless each of `members` has `level`. */
export function requireLevel(feature: string, level: number, members: readonly Leveled[]): void {
  const names = namesBelow(level, members)
  if (names.length > 0) throw tooOldError(feature, level, names)
}
