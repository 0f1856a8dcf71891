// Brokers and subscribers in the simulator, over a fixed view that the test edits.
import {expect} from 'vitest'

import {attachLocateResponder} from '../../src/core/membership/service/locate-responder.js'
import {call} from '../../src/core/node/rpc.js'
import {attachBroker} from '../../src/core/roles/broker.js'
import {attachSubscriber} from '../../src/core/roles/subscriber.js'
import {PROBE} from '../../src/core/wire/messages/liveness.js'
import {EVICT, GET_TOPIC, LIST_TOPICS, SET_TOPIC, UNBAN} from '../../src/core/wire/messages/topic-admin.js'
import {FixedView} from '../../src/sim/fixed-membership.js'
import {World} from '../../src/sim/world.js'

export const TOPIC = 'deploys'

export const consumer = {messages: (now, {payloads}, settle) => settle(now, payloads.length), gap() {}}

export const names = (list) => list.map(({name}) => name)

/** `subscribers` start one after another, so the first is the primary. Periodic polls are off unless `attributes` say otherwise. */
export function topicWorld({subscribers = [], attributes = {}, multicast = true, seed = 1, ...conditions} = {}) {
  const world = new World({seed, ...conditions})
  const view = new FixedView(world)
  const client = world.spawn({name: 'client', client: true, multicast}, () => {})
  const before = {}
  const net = {
    world,
    view,
    members: {},
    addBroker(name) {
      const disk = {settings: undefined, failure: undefined}
      const broker = world.spawn({name, multicast}, ({endpoint, now}) => {
        const run = world.runAt(endpoint.network.adapters[0].address)
        const save = (settings, done) =>
          world.clock.after(2, () =>
            run.input((at) => {
              if (!disk.failure) disk.settings = settings
              done(at, disk.failure)
            }),
          )
        const membership = view.join(endpoint, 'broker')
        attachLocateResponder(endpoint, membership)
        return attachBroker(endpoint, now, membership, {store: {initial: disk.settings, save}})
      })
      world.runFor(20)
      return (net.members[name] = Object.assign(broker, {disk}))
    },
    subscribe(name, {topics = [TOPIC], keepConnection = false, settleMs = 20, ...spec} = {}) {
      const subscriber = world.spawn({name, multicast, ...spec}, ({endpoint, now, lifecycle}) => {
        const subscribed = []
        const options = {topics, keepConnection, consumer, onSubscribed: (topic) => subscribed.push(topic)}
        const membership = view.join(endpoint, 'subscriber', topics)
        return {subscribed, ...attachSubscriber(endpoint, now, membership, lifecycle, options)}
      })
      world.runFor(settleMs)
      return (net.members[name] = subscriber)
    },
    /** Runs the world until the answer, or the refusal, is back. */
    ask(type, question, broker = net.broker) {
      let answer
      const request = {to: broker.address, type, question, timeoutMs: 60_000}
      client.act((now) => call(client.endpoint, now, request, (_, result) => (answer = result)))
      expect(world.runUntil(() => answer !== undefined, 61_000)).toBe(true)
      return answer
    },
    probe: (question = {}) =>
      net.ask(PROBE, {topic: TOPIC, quorum: null, atLeast: 0, rollCall: false, timeoutMs: 2000, ...question}),
    set: (changes, topic = TOPIC) => net.ask(SET_TOPIC, {topic, changes: Object.entries(changes)}),
    get: (topic = TOPIC) => net.ask(GET_TOPIC, {topic}),
    list: () => net.ask(LIST_TOPICS, {}).topics,
    evict: (member, {ban = false, topic = TOPIC} = {}) => net.ask(EVICT, {topic, member, ban}),
    unban: (member) => net.ask(UNBAN, {topic: TOPIC, member}),
    /** A counter, summed over everybody, since the set-up. */
    total: (counter) =>
      Object.values(net.members).reduce((sum, member) => sum + member.counter(counter), -(before[counter] ?? 0)),
  }
  net.broker = net.addBroker('broker')
  net.set({'poll-interval': 'off', ...attributes})
  for (const subscriber of subscribers) net.subscribe(...[subscriber].flat())
  // The first poll reports the topic live, which is no part of any scenario.
  if (subscribers.length > 0) net.probe()
  world.runFor(1000)
  for (const {run} of Object.values(net.members))
    for (const {name, value} of run.counters.read()) before[name] = (before[name] ?? 0) + value
  return net
}

export function eventsOf(member, ...types) {
  return member.events.filter(({type}) => types.includes(type)).map(({type, member: name}) => `${type} ${name}`)
}

function detail({type: {name}, body}) {
  if (name === 'STATUS_REQUEST') {
    const {attempt, quorum, tcp, atOnce} = body
    return [`attempt ${attempt}`, quorum ? `quorum ${quorum}` : 'direct', tcp && 'tcp', atOnce && 'at-once']
      .filter(Boolean)
      .join(', ')
  }
  if (name === 'PROBE_ANSWER')
    return body.responders.map(({name: who, via}) => `${who} by ${via}`).join(', ') || 'nobody'
  if (name === 'TOPIC_NEWS') return body.items.map(({type, member}) => `${type} ${member ?? ''}`.trim()).join(', ')
  if (name === 'DATA') return body.rider ? 'with a STATUS_REQUEST' : undefined
  if (name === 'ADMITTED') return body.keep ? 'keep the connection' : undefined
  return name === 'OFFER' ? body.refusals.map(({failure}) => `refused: ${failure.code}`).join(', ') : undefined
}

export function expectTranscript(transcript, name, only) {
  return expect(transcript.format({detail, only})).toMatchFileSnapshot(`transcripts/${name}.txt`)
}
