// Whole members on the real ring, and a client that runs the code behind the commands.
import {expect} from 'vitest'

import {askBroker, askMemberList} from '../../../src/core/client/ask.js'
import {judgeHealth} from '../../../src/core/client/verdicts/health.js'
import {attachBroker} from '../../../src/core/roles/broker.js'
import {NO_PARTS} from '../../../src/core/roles/member.js'
import {attachSubscriber} from '../../../src/core/roles/subscriber.js'
import {LIST_TOPICS} from '../../../src/core/wire/messages/topic-admin.js'
import {simulatedMember} from '../../../src/sim/member.js'
import {World} from '../../../src/sim/world.js'
import {consumer, TOPIC} from '../../support/topic-world.js'

export {TOPIC}

export function clientWorld(clientSpec = {}) {
  const world = new World({seed: 1})
  const newClient = (spec) => world.spawn({name: 'client', client: true, ...spec}, () => {})
  const add = (name, spec, attach) => {
    const member = world.spawn({name, ...spec}, (start) =>
      simulatedMember(start, spec, (membership, lifecycle) => attach(start, membership, lifecycle)),
    )
    world.runFor(2000)
    return member
  }
  const net = {
    world,
    client: newClient(clientSpec),
    newClient,
    agent: (name, spec = {}) => add(name, spec, () => NO_PARTS),
    broker: (name) =>
      add(name, {role: 'broker'}, ({endpoint, now}, membership) => attachBroker(endpoint, now, membership)),
    subscriber: (name, spec = {}) =>
      add(name, {role: 'subscriber', topics: [TOPIC], ...spec}, ({endpoint, now}, membership, lifecycle) =>
        attachSubscriber(endpoint, now, membership, lifecycle, {topics: [TOPIC], consumer, ...spec}),
      ),
    /** Runs one of core's client operations to its answer or its failure. */
    run(operation, query, client = net.client) {
      const results = []
      client.act((now) => operation(client.endpoint, now, query, (_, result) => results.push(result)))
      expect(world.runUntil(() => results.length > 0, 30_000)).toBe(true)
      return results[0]
    },
    health(client = net.client) {
      const value = net.run(askMemberList, null, client)
      const topics = value.broker ? net.run(askBroker, {type: LIST_TOPICS, question: {}}, client).topics : undefined
      return judgeHealth({memberList: {value, agoMs: 0}, missing: [], topics: {value: topics, agoMs: 0}})
    },
  }
  return net
}
