import {expect, test} from 'vitest'

import {askAboutCluster} from '../../../src/core/client/cluster-state.js'
import {judgeFindings, subscriberFindings, symptomFindings} from '../../../src/core/client/verdicts/diagnosis.js'
import {attachPublisher} from '../../../src/core/delivery/publisher/publisher.js'
import {LIST_TOPICS} from '../../../src/core/wire/messages/topic-admin.js'
import {clientWorld, TOPIC} from './support.js'

test('a subscriber that takes nothing shows in the health verdict and to the doctor', () => {
  const net = clientWorld()
  const {address} = net.broker('broker')
  net.subscriber('well')
  net.subscriber('stuck', {consumer: {messages() {}, gap() {}}})
  expect(subscriberFindings(net.run(askAboutCluster, address))).toEqual([])
  const publisher = net.world.spawn({name: 'publisher', client: true}, ({endpoint, now}) =>
    attachPublisher(endpoint, now, {topic: TOPIC, listener: {finished() {}}}),
  )
  publisher.act((now, role) => role.send(now, Buffer.from('deploy')))
  net.world.runFor(90_000)

  expect(net.health()).toMatchObject({status: 'critical', reasons: [expect.stringMatching(/^stuck /)]})
  const state = net.run(askAboutCluster, address)
  expect(subscriberFindings(state)).toMatchObject([{severity: 'error', members: ['stuck']}])
  expect(subscriberFindings(state, ['well'])).toEqual([])
})

test.each([
  [{cutOff: ['a']}, 'a cut off from deploys', 'SUBSCRIBER_CUT_OFF'],
  [{troubled: [{name: 'a', reason: 'its handler fails'}]}, 'a in trouble on deploys', 'SUBSCRIBER_STUCK'],
])('a broker that reports %j is believed', (trouble, reason, code) => {
  const net = clientWorld()
  const {endpoint, address, role} = net.broker('broker')
  net.subscriber('a')
  endpoint.onRequest(LIST_TOPICS, (now, _, reply) =>
    reply({broker: 'broker', topics: role.parts.summaries(now).map((topic) => ({...topic, ...trouble}))}),
  )
  expect(net.health()).toMatchObject({status: 'critical', reasons: [reason]})
  const findings = subscriberFindings(net.run(askAboutCluster, address))
  expect([judgeFindings(findings), findings[0].code]).toEqual(['critical', code])
})

test('the doctor is not content with a broker that does not list its topics, or a member whose peer is silent', () => {
  const net = clientWorld()
  const {address} = net.agent('a', {peers: ['gone:7421']})
  net.broker('broker').endpoint.onRequest(LIST_TOPICS, () => {})
  expect(symptomFindings(net.run(askAboutCluster, address))).toMatchObject([
    {code: 'ISOLATED', members: ['a']},
    {code: 'BROKER_SILENT', members: ['broker']},
  ])
})
