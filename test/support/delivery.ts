import {createCipheriv, createHash} from 'node:crypto'

import {newCluster, until} from './cluster.js'

export const sha256 = (data) => createHash('sha256').update(data).digest('hex')

/** Bytes that look random and are the same in every run. */
export const noise = (bytes) =>
  createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(bytes))

export const numberedLines = (count) =>
  Array.from({length: count}, (_, index) => `${String(index).padStart(99, '.')}\n`).join('')

/** A cluster with a broker and the topic `news`. `host` is where the broker and the publishers run. */
export async function newsCluster({host, env} = {}) {
  const cluster = newCluster()
  const startBroker = (name = 'broker', options) => cluster.member(['broker', '--name', name], {host, env, ...options})
  const startPublisher = (args, options) =>
    cluster.start(['publish', 'news', '--json', ...args], {host, env, ...options})
  const subscribed = async (program) => {
    await until(() => program.stderr.includes('subscribed to') || program.stdout.includes('"subscribed"'))
    return program
  }
  return {
    ...cluster,
    broker: await startBroker(),
    startBroker,
    startPublisher,
    subscribed,
    publish: (args, options) => startPublisher(args, options).result(),
    subscribe: (name, args = [], options = {}) =>
      subscribed(cluster.start(['subscribe', 'news', '--name', name, ...args], {env, ...options})),
  }
}
