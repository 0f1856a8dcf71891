import {expect, test} from 'vitest'

import {until} from '../../support/cluster.js'
import {mixedCluster} from '../../support/last-release.js'

test("today's broker cuts off a stuck subscriber of the last release, and takes it back", async () => {
  const cluster = mixedCluster()
  const handler = 'until test -e go; do sleep 0.1; done'
  const [, healthy, stuck] = await Promise.all([
    cluster.new.member(['broker', '--name', 'broker'], {host: 1}),
    cluster.old.member(['subscribe', 'news', '--name', 'healthy', '--exec', 'true'], {host: 2}),
    cluster.old.member(['subscribe', 'news', '--name', 'stuck', '--exec', handler], {host: 3}),
  ])
  for (const subscriber of [healthy, stuck]) await subscriber.record({type: 'subscribed'})
  const ask = async (line, input) => (await cluster.old.run([...line.split(' '), '--json'], {host: 4, input})).json
  await ask('topic set news ack-timeout=2s window=256KiB')

  expect(await ask('publish news', `${'x'.repeat(200_000)}\n`.repeat(12))).toMatchObject({
    status: 'partial',
    delivered: ['healthy'],
    missing: [{name: 'stuck', reason: 'timeout'}],
  })
  cluster.write('go', '')
  await until(() => expect(stuck.records({type: 'gap'})).toMatchObject([{to: 12}]))
  expect((await ask('publish news again')).delivered).toEqual(['healthy', 'stuck'])
})
