import {MusterError} from '../errors.js'
import type {Endpoint} from '../node/endpoint.js'
import {call, type Done} from '../node/rpc.js'
import {FIRST_LEVEL, impliedVersion} from '../wire/levels.js'
import {type MemberList, MEMBERS} from '../wire/messages/agent.js'
import type {Present} from './member-list.js'

const OTHERS_ASKED = 8
const ANSWER_MS = 500

const tellsLevels = ({members}: MemberList): boolean => members.some(({level}) => level !== undefined)

/** A member of level 1 tells no levels or versions. This adds them from a newer member, if a few questions find one. */
export function addReleases(endpoint: Endpoint, now: number, memberList: MemberList, done: Done<MemberList>): void {
  if (tellsLevels(memberList)) return done(now, memberList)
  const {from, members} = memberList
  const others = members.filter(({name, state}) => name !== from && state === 'alive')
  // An upgrade restarts a member, so the youngest are the likeliest.
  const asked = others.sort((a, b) => a.uptimeMs - b.uptimeMs).slice(0, OTHERS_ASKED)
  if (asked.length === 0) return done(now, mergeReleases(memberList, []))
  const answers: (MemberList | MusterError)[] = []
  for (const {address} of asked) {
    call(endpoint, now, {to: address, type: MEMBERS, question: {adapter: null}, timeoutMs: ANSWER_MS}, (at, answer) => {
      answers.push(answer)
      if (answers.length === asked.length) done(at, mergeReleases(memberList, answers))
    })
  }
}

function mergeReleases(memberList: MemberList, answers: readonly (MemberList | MusterError)[]): MemberList {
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
  return {...memberList, members: memberList.members.map(complete), departed: memberList.departed.map(complete)}
}
