import {expect, test} from 'vitest'

import {hostAddress, newCluster, onHost, until} from '../support/cluster.js'

test('datagrams that wait for ARP do not hold up a broker', async () => {
  const cluster = newCluster()
  // Nothing bears these addresses, and the broker greets each of them every second.
  const dead = Array.from({length: 150}, (_, index) => ['--peer', hostAddress(100 + index)]).flat()
  const broker = await cluster.member(['broker', '--name', 'broker', ...dead], {host: 1})
  const subscriber = await cluster.member(['subscribe', 'jobs', '--name', 'worker'], {host: 2})
  await until(() => onHost(1, 'ip', 'neighbour').includes('INCOMPLETE'))
  for (let round = 0; round < 8; round++) {
    const probe = await cluster.run(['probe', 'jobs', '--all', '--expect', 'worker'], {host: 3})
    expect(probe).toMatchObject({code: 0})
  }
  for (const member of [broker, subscriber]) expect(member.stdout).not.toMatch(/"(failed|stalled)"/)
})
