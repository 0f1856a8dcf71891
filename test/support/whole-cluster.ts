import {attachPublisher} from '../../src/core/delivery/publisher/publisher.js'
import {attachBroker} from '../../src/core/roles/broker.js'
import {attachSubscriber} from '../../src/core/roles/subscriber.js'
import {simulatedMember} from '../../src/sim/member.js'
import {World} from '../../src/sim/world.js'

const consumer = {
  messages: (now, {payloads}, settle) => settle(now, payloads.length),
  file: () => ({write() {}, end: (now, _, settle) => settle(now), abort() {}}),
  gap() {},
}

/** Every role on the real ring, at 10% loss, with a publisher that has work to do and a transcript of it all. */
export function wholeCluster(seed) {
  const world = new World({seed, loss: 0.1})
  const transcript = world.record()
  const member = (name, role, topics = []) =>
    world.spawn({name}, (start) =>
      simulatedMember(start, {role, topics}, (membership, lifecycle) =>
        role === 'broker'
          ? attachBroker(start.endpoint, start.now, membership)
          : attachSubscriber(start.endpoint, start.now, membership, lifecycle, {topics, resumable: true, consumer}),
      ),
    )
  const members = [member('broker', 'broker'), member('standby', 'broker')]
  members.push(...['a', 'b', 'c'].map((name) => member(name, 'subscriber', ['news'])))
  world.runFor(4000)
  const publisher = world.spawn({name: 'publisher', client: true}, ({endpoint, now}) =>
    attachPublisher(endpoint, now, {topic: 'news', listener: {finished() {}}}),
  )
  const publish = () =>
    publisher.act((now, role) => [10, 100, 20_000].forEach((bytes) => role.send(now, Buffer.alloc(bytes))))
  for (let round = 0; round < 5; round++) {
    publish()
    world.runFor(200)
  }
  return {world, transcript, members, publisher, publish}
}
