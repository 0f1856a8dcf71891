// Running members get nonsense under the right key, in the names of their own peers.
// A key holder is trusted, so this may well disturb the cluster. It must not throw or spin.
import {expect} from 'vitest'

import {IGNORE} from '../../../src/core/node/endpoint.js'
import {wholeCluster} from '../../support/whole-cluster.js'
import {corpusOf, damage, picker} from '../../support/wire-samples.js'

export const seeds = 30

const CASES = 1000

export function run(seed) {
  const cluster = wholeCluster(seed)
  const {world, members, publisher, publish} = cluster
  const pick = picker(world.random)
  const corpus = corpusOf(cluster, world.random)
  const stranger = world.spawn({name: 'stranger', client: true}, () => {})
  const anyMessage = () => {
    const {type, bodies} = pick(corpus)
    const body = type.decode(world.random() < 0.5 ? pick(bodies) : damage(pick(bodies), world.random))
    return body === undefined ? anyMessage() : {type, body}
  }
  let last
  const feed = () => {
    const [to, from] = [pick(members), pick([...members, stranger])]
    last = anyMessage()
    if (world.random() < 0.7) {
      const origin = {instance: from.endpoint.instance, address: from.address, adapter: 0, group: undefined}
      to.run.input((now) => to.run.protocol.datagram(now, last, origin))
    } else {
      const stream = stranger.run.connect(to.address, IGNORE)
      for (const {type, body} of [last, anyMessage(), anyMessage()]) stream.send(type, body)
    }
    world.runFor(3)
  }
  try {
    for (let n = 0; n < CASES; n++) {
      if (n % 50 === 0 && publisher.alive) publish()
      feed()
    }
    world.runFor(15_000)
  } catch (cause) {
    throw new Error(`A member threw after ${last.type.name} ${JSON.stringify(last.body).slice(0, 500)}`, {
      cause,
    })
  }
  expect(members.some(({alive}) => alive)).toBe(true)
}
