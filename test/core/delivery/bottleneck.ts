// A slow link with a drop-tail queue in front of one host, and models of the TCP flows that may share it.
const HEADER_BYTES = 70
const TCP_PACKET_BYTES = 1500

/** `queueMs`: how long a packet waits when the buffer is full. `delayMs` and `jitterMs` apply each way. */
export function bottleneck(net, host, {megabits, queueMs, loss = 0, delayMs = 0, jitterMs = 0}) {
  const {world} = net
  let freeAtMs = 0
  const link = {
    megabits,
    queueMs,
    delayMs,
    dropped: 0,
    /** How long each of muster's packets waited. */
    waits: [],
    /** The delay that a packet suffers, or undefined if it is lost. */
    pass(bytes) {
      const waitMs = Math.max(0, freeAtMs - world.now)
      if (waitMs > queueMs) {
        link.dropped++
        return undefined
      }
      freeAtMs = world.now + waitMs + (bytes * 8) / (link.megabits * 1000)
      return loss > 0 && world.random() < loss ? undefined : freeAtMs - world.now
    },
  }
  net.links.addRule(({to, message}) => {
    if (to !== host || !message?.type.bulk) return undefined
    link.waits.push(Math.max(0, freeAtMs - world.now))
    return link.pass(message.type.encode(message.body).length + HEADER_BYTES) ?? 'drop'
  })
  net.links.addRule(({from, to}) =>
    from === host || to === host ? link.delayMs + jitterMs * world.random() : undefined,
  )
  return link
}

/**
 * An endless flow through the link. With `packets` it keeps that many in flight whatever is lost, as BBR does on a short
 * path. Without, it is Reno: one more in each round trip, and half as many after a loss.
 */
export function tcpFlow({world, links}, link, {packets} = {}) {
  const flow = {bytes: 0}
  let window = packets ?? 10
  let inFlight = 0
  let halvedAtMs = -Infinity
  const send = () => {
    for (; inFlight < Math.floor(window); inFlight++) {
      const sentAtMs = world.now
      const delayMs = link.pass(TCP_PACKET_BYTES)
      world.clock.after(2 * (links.conditions.delayMs + link.delayMs) + (delayMs ?? 1), () => {
        inFlight--
        if (delayMs !== undefined) flow.bytes += TCP_PACKET_BYTES
        if (!packets && delayMs !== undefined) window += 1 / window
        else if (!packets && sentAtMs > halvedAtMs) {
          window = Math.max(2, window / 2)
          // A real flow learns of a loss only once the queue has gone by.
          halvedAtMs = world.now + link.queueMs
        }
        send()
      })
    }
  }
  send()
  return flow
}
