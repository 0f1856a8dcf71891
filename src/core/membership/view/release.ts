// Release 0.1.0 strips the fields that it does not know from every entry that it passes on, but keeps the edition of
// the metadata. So each level counts editions from a base of its own, and the level survives any leader.
import {FIRST_LEVEL, impliedVersion} from '../../wire/levels.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {View} from './view.js'

const EDITIONS_PER_LEVEL = 2 ** 32

export function firstEdition(level: number): number {
  return (level - FIRST_LEVEL) * EDITIONS_PER_LEVEL
}

export function levelOf({bulletin}: MemberEntry): number {
  return FIRST_LEVEL + Math.floor(bulletin.edition / EDITIONS_PER_LEVEL)
}

/** Null while the entry is stripped. */
export function versionOf(entry: MemberEntry): string | null {
  return entry.bulletin.version ?? impliedVersion(levelOf(entry))
}

/** The entry has come through a member of level 1, so its newer fields are unknown rather than empty. */
export function isStripped(entry: MemberEntry): boolean {
  return versionOf(entry) === null
}

/** Whether this view's leader passes on the fields that came after level 1. */
export function keepsNewFields({leader}: View): boolean {
  return leader !== undefined && levelOf(leader) > FIRST_LEVEL
}
