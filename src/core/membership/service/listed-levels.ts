import {FIRST_LEVEL, type Leveled} from '../../wire/levels.js'
import type {MemberList} from '../../wire/messages/agent.js'

/**
 * The members whose level an answer to MEMBERS shows, for `requireLevel` and `lowestLevel`. A member of level 1 tells
 * no levels, so its answer shows only its own.
 */
export function listedLevels({from, members}: MemberList): Leveled[] {
  const known = members.flatMap(({name, level}) => (level === undefined ? [] : [{name, level}]))
  return known.length > 0 ? known : [{name: from, level: FIRST_LEVEL}]
}
