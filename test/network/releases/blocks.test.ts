import {mkdirSync, readFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {until} from '../../support/cluster.js'
import {noise, numberedLines, sha256} from '../../support/delivery.js'
import {mixedCluster} from '../../support/last-release.js'
import {counterOn} from '../../support/metrics.js'

test('blocks stop while a subscriber of the last release is on the topic, and do not trouble one that overhears them', async () => {
  const cluster = mixedCluster()
  const subscribe = async (release, topic, name, host) => {
    mkdirSync(join(cluster.dir, name))
    const subscriber = await cluster[release].member(['subscribe', topic, '--name', name, '--save-to', name], {host})
    await subscriber.record({type: 'subscribed'})
    return subscriber
  }
  await cluster.new.member(['broker', '--name', 'broker', '--metrics', '9100'], {host: 1})
  for (const topic of ['news', 'other']) {
    expect((await cluster.new.run(['topic', 'set', topic, 'address=239.255.9.9:7420'], {host: 1})).code).toBe(0)
  }
  const [today, bystander] = await Promise.all([
    subscribe('new', 'news', 'new', 2),
    subscribe('old', 'other', 'bystander', 3),
  ])
  const slices = () => counterOn(cluster, 1, 'slice_packets')
  const [before, after] = [numberedLines(3000), numberedLines(3001)]

  const publisher = cluster.new.start(['publish', 'news', '--json'], {host: 1, input: null})
  publisher.child.stdin.write(before)
  await until(() => today.records({type: 'message'}).length === 3000)
  const slicesAlone = await slices()
  expect(slicesAlone).toBeGreaterThan(100)

  const old = await subscribe('old', 'news', 'old', 4)
  publisher.child.stdin.end(after)
  expect((await publisher.result()).code).toBe(0)
  const linesOf = (subscriber) =>
    subscriber
      .records({type: 'message'})
      .map(({data}) => `${data}\n`)
      .join('')
  await until(() => linesOf(old) === after && linesOf(today) === before + after)
  expect(await slices()).toBe(slicesAlone)

  await old.kill('SIGTERM')
  const content = noise(1_000_000)
  cluster.write('release', content)
  expect((await cluster.old.run(['publish', 'news', '--file', 'release', '--json'], {host: 1})).json.delivered).toEqual(
    ['new'],
  )
  expect(sha256(readFileSync(join(cluster.dir, 'new/release')))).toBe(sha256(content))
  expect(await slices()).toBeGreaterThan(slicesAlone + 600)
  expect(bystander.stdout + bystander.stderr).not.toMatch(/WRONG_|wrong/i)
})
