import {once} from 'node:events'
import {createServer} from 'node:net'

import {newCluster, until} from './cluster.js'

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const {port} = server.address()
  await once(server.close(), 'close')
  return port
}

/** A broker and a subscriber that serve metrics, after a publication, a probe and the subscriber's restart. */
export async function meteredCluster(name = 'web-1') {
  const cluster = newCluster()
  const ports = {broker: await freePort(), subscriber: await freePort()}
  await cluster.member(['broker', '--name', 'broker', '--metrics', `${ports.broker}`])
  const subscriber = await cluster.member([
    'subscribe',
    'deploys',
    '--name',
    name,
    '--allow-inject',
    '--metrics',
    `${ports.subscriber}`,
  ])
  await subscriber.record({type: 'subscribed'})
  await cluster.run(['inject', 'restart', name])
  await until(() => subscriber.records({type: 'subscribed'}).length === 2)
  await cluster.run(['publish', 'deploys', 'hello'])
  await cluster.run(['probe', 'deploys'])
  const scrape = async (who) => (await fetch(`http://127.0.0.1:${ports[who]}/metrics`)).text()
  return {cluster, subscriber, ports, scrape}
}

/** One counter of a member on a lab host that was started with `--metrics 9100`, such as `slice_packets`. */
export async function counterOn(cluster, host, name) {
  const script = "fetch('http://127.0.0.1:9100/metrics').then((answer) => answer.text()).then(console.log)"
  const {stdout} = await cluster.spawn(process.execPath, ['-e', script], {host}).result()
  return Number(new RegExp(`^muster_${name}_total\\S* (\\d+)$`, 'm').exec(stdout)[1])
}
