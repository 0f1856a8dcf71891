import {LEVEL, VERSION} from '../../wire/levels.js'
import type {MemberEntry, MemberMeta} from '../../wire/messages/ring-fields.js'
import {firstEdition} from './release.js'

type Identity = Pick<MemberEntry, 'name' | 'role' | 'instance' | 'adapters' | 'tags' | 'reborn'>

/** A run's own entry, before any ring has seen it. */
export function firstEntry(
  now: number,
  identity: Identity,
  bulletin: Pick<MemberMeta, 'topics' | 'keys' | 'deaf' | 'host'>,
): MemberEntry {
  return {
    ...identity,
    bulletin: {
      ...bulletin,
      edition: firstEdition(LEVEL, bulletin.host !== undefined),
      version: VERSION,
      downAdapters: [],
      faulty: false,
    },
    state: 'alive',
    cause: null,
    revision: 0,
    seniority: 0,
    startedAtMs: Math.round(now),
    changedAtMs: Math.round(now),
    restarts: 0,
    restartedAtMs: [],
    retired: [],
    unburied: [],
    detectedBy: 'proclaim',
    witness: null,
  }
}
