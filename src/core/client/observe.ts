import {MusterError} from '../errors.js'
import {listedLevels} from '../membership/service/listed-levels.js'
import type {Endpoint} from '../node/endpoint.js'
import type {Done} from '../node/rpc.js'
import {requireLevel} from '../wire/levels.js'
import type {MemberList} from '../wire/messages/agent.js'
import {INVENTORY} from '../wire/messages/hosts.js'
import {LIST_TOPICS} from '../wire/messages/topic-admin.js'
import {andThen, askMemberList} from './ask.js'
import {askKeeper, callPatiently, keepersIn} from './ask-keeper.js'
import type {Observations, Reading} from './verdicts/health.js'

const HOSTS_LEVEL = 2

/** A member list that tells hosts from plain members, which that of a 0.1.0 member does not. */
export function askHostList(endpoint: Endpoint, startMs: number, command: string, done: Done<MemberList>): void {
  const check = (now: number, memberList: MemberList): void => {
    const source = listedLevels(memberList).filter(({name}) => name === memberList.from)
    requireLevel(`\`muster ${command}\``, HOSTS_LEVEL, source)
    done(now, memberList)
  }
  askMemberList(endpoint, startMs, null, andThen(done, check))
}

/** Gathers all that `judgeHealth` goes by. It fails only if no member answers. */
export function observe(endpoint: Endpoint, startMs: number, done: Done<Observations>): void {
  const gather = (now: number, memberList: MemberList): void => {
    let observations: Observations = {memberList: {value: memberList, agoMs: 0}, missing: [], topics: {agoMs: 0}}
    let unfinished = 1
    const add = (at: number, found: Partial<Observations>): void => {
      observations = {...observations, ...found}
      if (--unfinished === 0) done(at, observations)
    }
    const broker = memberList.members.find(({name}) => name === memberList.broker)
    if (broker) {
      unfinished++
      callPatiently(endpoint, now, broker.address, {type: LIST_TOPICS, question: {}}, (at, answer) =>
        add(at, {topics: readingOf(answer instanceof MusterError ? answer : answer.topics)}),
      )
    }
    if (keepersIn(memberList).length > 0) {
      unfinished++
      askKeeper(endpoint, now, memberList, {type: INVENTORY, question: {}}, (at, answer) =>
        add(at, {inventory: readingOf(answer)}),
      )
    }
    add(now, {})
  }
  askHostList(endpoint, startMs, 'status', andThen(done, gather))
}

function readingOf<Value>(answer: Value | MusterError): Reading<Value> {
  return answer instanceof MusterError ? {agoMs: 0, stale: answer.message} : {value: answer, agoMs: 0}
}
