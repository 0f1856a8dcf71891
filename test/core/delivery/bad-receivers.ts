// The ways in which one receiver can be bad. Each takes the net and the subscriber, and returns what mends a link.
const HANDLER_FAILED = {reason: 'handler-failed', exitCode: 124, stderrTail: ''}
const DISK_FULL = {reason: 'write-failed', error: 'no space left on device'}
const FOR_EVER_MS = 1e9

const habits = (given) => (_net, subscriber) => void Object.assign(subscriber.habits, given)
const sizeOf = ({type, body}) => (body.payload ?? type.encode(body)).length

/** Drops some of the bulk datagrams that go to it. The ring's own get through, so it stays a member. */
const dropping = (makeFilter) => (net, subscriber) => {
  const drops = makeFilter(net.world)
  return net.links.addRule(({to, message}) =>
    to === subscriber.host && message?.type.bulk && drops(message) ? 'drop' : undefined,
  )
}

function policer(world, bytesPerSecond) {
  let freeAtMs = 0
  return (message) => {
    if (freeAtMs > world.now + 500) return true
    freeAtMs = Math.max(freeAtMs, world.now) + (1000 * sizeOf(message)) / bytesPerSecond
    return false
  }
}

export const BAD_RECEIVERS = {
  'its handler hangs until it is killed': habits({working: true, delayMs: 60_000, refuse: () => HANDLER_FAILED}),
  'its handler fails slowly': habits({working: true, delayMs: 700, refuse: () => HANDLER_FAILED}),
  'its handler fails at once': habits({refuse: () => HANDLER_FAILED}),
  'its handler crawls': habits({working: true, delayMs: 3000}),
  'its disk is full': habits({refuse: () => DISK_FULL}),
  'its disk hangs': habits({delayMs: FOR_EVER_MS, diskHangs: true}),
  'its link is thin': dropping((world) => policer(world, 10_000)),
  'its link loses nearly everything': dropping((world) => () => world.random() < 0.98),
  'its path drops large datagrams': dropping(() => (message) => sizeOf(message) > 600),
  'its path drops its acknowledgements': (net, subscriber) =>
    net.links.addRule(({from, message}) =>
      from === subscriber.host && ['ACK', 'NAK'].includes(message?.type.name) ? 'drop' : undefined,
    ),
}
