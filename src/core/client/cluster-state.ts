import {MusterError} from '../errors.js'
import type {Endpoint} from '../node/endpoint.js'
import {call, type Done} from '../node/rpc.js'
import type {Address} from '../wire/address.js'
import {type MemberList, MEMBERS} from '../wire/messages/agent.js'
import {LIST_TOPICS} from '../wire/messages/topic-admin.js'
import {andThen, ANSWER_MS} from './ask.js'
import type {ClusterState} from './verdicts/diagnosis.js'

/** Asks one member for its view, and the broker in that view for its topics. It tries nobody else. */
export function askAboutCluster(endpoint: Endpoint, startMs: number, to: Address, done: Done<ClusterState>): void {
  const askForTopics = (now: number, memberList: MemberList): void => {
    const broker = memberList.members.find(({name}) => name === memberList.broker)
    if (!broker) return done(now, {memberList, topics: undefined})
    call(endpoint, now, {to: broker.address, type: LIST_TOPICS, question: {}, timeoutMs: ANSWER_MS}, (at, answer) =>
      done(at, {memberList, topics: answer instanceof MusterError ? answer : answer.topics}),
    )
  }
  call(
    endpoint,
    startMs,
    {to, type: MEMBERS, question: {adapter: null}, timeoutMs: ANSWER_MS},
    andThen(done, askForTopics),
  )
}
