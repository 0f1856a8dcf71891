import {spawnSync} from 'node:child_process'
import {readdirSync} from 'node:fs'

import {expect, test} from 'vitest'

import {meteredCluster} from '../support/metrics.js'

function complaints([command, ...args], input) {
  const {status, stderr, stdout, error} = spawnSync(command, args, {input, encoding: 'utf8'})
  return status === 0 ? stderr.trim() : `${error ?? `exit ${status}`}: ${stdout}${stderr}`
}

test('promtool accepts the metrics, also with quotes and backslashes in a name', async () => {
  const {scrape} = await meteredCluster('we"b\\{1}')
  for (const who of ['broker', 'subscriber']) {
    const text = await scrape(who)
    expect(text).toContain(String.raw`member="we\"b\\{1}"`)
    expect(complaints(['promtool', 'check', 'metrics'], text)).toBe('')
  }
})

test('promtool accepts the rules, and they fire when they should', () => {
  expect(complaints(['promtool', 'check', 'rules', 'examples/alerts.yml'])).toBe('')
  expect(complaints(['promtool', 'test', 'rules', 'test/fixtures/alerts.test.yml'])).toBe('')
})

test.each(readdirSync('examples/systemd'))('systemd accepts %s', (unit) => {
  expect(complaints(['systemd-analyze', 'verify', `examples/systemd/${unit}`])).toBe('')
})
