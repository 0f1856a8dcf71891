import {expect, test} from 'vitest'

import {newsAt} from '../../support/agents.js'
import {onHost, until} from '../../support/cluster.js'
import {mixedCluster} from '../../support/last-release.js'

test.each([
  ['old', 'new', 'worker', 1],
  ['new', 'old', 'broker', 3],
])(
  '%s broker, %s subscriber: the %s gets a new address, and begins a new run',
  async (ofBroker, ofWorker, name, first) => {
    const cluster = mixedCluster()
    const broker = await cluster[ofBroker].member(['broker', '--name', 'broker'], {host: first})
    const worker = await cluster[ofWorker].member(['subscribe', 'news', '--name', 'worker'], {host: first + 1})
    await worker.record({type: 'subscribed'})
    const [mover, observer, host] = name === 'broker' ? [broker, worker, first] : [worker, broker, first + 1]
    onHost(host, 'ip', 'address', 'flush', 'dev', 'eth0')
    onHost(host, 'ip', 'address', 'add', `198.18.0.${100 + host}/24`, 'dev', 'eth0')

    await mover.record({type: 'ready', address: `198.18.0.${100 + host}:7421`})
    const publish = () => cluster.old.run(['publish', 'news', 'hello', '--expect', 'worker'], {host: 12})
    await until(async () => (await publish()).code === 0, 10_000)
    expect(mover.stderr).toContain('begins a new run')
    expect(newsAt(observer)).toContain(`restarted ${name}`)
  },
)
