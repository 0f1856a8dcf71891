// Release 0.1.0 strips the fields that it does not know from every entry that it passes on, but keeps the edition of
// the metadata. So each level counts editions from a base of its own, and the level survives any leader.
import {FIRST_LEVEL, impliedVersion} from '../../wire/levels.js'
import type {HostMeta} from '../../wire/messages/host-fields.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {View} from './view.js'

const EDITIONS_PER_LEVEL = 2 ** 32

/** A host counts from the middle of its level's range, so that it is never taken for a member with nothing to check. */
const FIRST_HOST_EDITION = EDITIONS_PER_LEVEL / 2
const STRIPPED_HOST: HostMeta = {autoBroker: false, recordVersion: 0, services: []}

export function firstEdition(level: number, isHost = false): number {
  return (level - FIRST_LEVEL) * EDITIONS_PER_LEVEL + (isHost ? FIRST_HOST_EDITION : 0)
}

/** Undefined unless the member runs `serve`. Its services are unknown while the entry is stripped. */
export function hostMetaOf({bulletin}: MemberEntry): HostMeta | undefined {
  return bulletin.host ?? (bulletin.edition % EDITIONS_PER_LEVEL >= FIRST_HOST_EDITION ? STRIPPED_HOST : undefined)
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
