import {MusterError} from '../../core/errors.js'
import {FIRST_LEVEL, impliedVersion} from '../../core/wire/levels.js'
import {type MemberList, MEMBERS} from '../../core/wire/messages/agent.js'
import type {Client} from '../client.js'
import {orFailure, type Present} from './member-list.js'

const OTHERS_ASKED = 8
const ANSWER_MS = 500

const tellsLevels = ({members}: MemberList): boolean => members.some(({level}) => level !== undefined)

/** A member of level 1 tells no levels or versions. This adds them from a newer member, if a few questions find one. */
export async function withReleases(client: Client, memberList: MemberList): Promise<MemberList> {
  if (tellsLevels(memberList)) return memberList
  const {from, members} = memberList
  const others = members.filter(({name, state}) => name !== from && state === 'alive')
  // An upgrade restarts a member, so the youngest are the likeliest.
  const asked = others.sort((a, b) => a.uptimeMs - b.uptimeMs).slice(0, OTHERS_ASKED)
  const answers = await Promise.all(
    asked.map(({address}) => orFailure(client.call(address, MEMBERS, {adapter: null}, ANSWER_MS))),
  )
  const releases = new Map<string, Pick<Present, 'level' | 'version'>>()
  for (const list of [memberList, ...answers]) {
    if (list instanceof MusterError) continue
    for (const {name, instance, level, version} of [...list.members, ...list.departed]) {
      if (name === list.from && level === undefined) {
        releases.set(instance, {level: FIRST_LEVEL, version: impliedVersion(FIRST_LEVEL)})
      } else if (level !== undefined && !releases.get(instance)?.version) releases.set(instance, {level, version})
    }
  }
  const complete = <Listed extends {instance: string}>(listed: Listed): Listed => ({
    ...listed,
    ...releases.get(listed.instance),
  })
  return {...memberList, members: members.map(complete), departed: memberList.departed.map(complete)}
}
