import {newCluster} from './cluster.js'

/** A broker and subscribers of `deploys` as real processes; the first is the primary. `onHosts` puts each on a lab host. */
export async function topicCluster(names = [], {onHosts = false, flags = []} = {}) {
  const cluster = newCluster()
  const where = (host) => (onHosts ? {host} : {})
  const broker = await cluster.member(['broker', '--name', 'broker', ...flags], where(1))
  const subscribe = async (name, host, ...more) => {
    const subscriber = await cluster.member(['subscribe', 'deploys', '--name', name, ...flags, ...more], where(host))
    await subscriber.record({type: 'subscribed'})
    return subscriber
  }
  const subscribers = {}
  for (const [index, name] of names.entries()) subscribers[name] = await subscribe(name, index + 2)
  const muster = (line) => cluster.run([...line.split(' '), ...flags], where(names.length + 2))
  return {cluster, broker, subscribe, muster, ...subscribers}
}
