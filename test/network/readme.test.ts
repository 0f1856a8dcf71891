import {readFileSync} from 'node:fs'

import {expect, test} from 'vitest'

import {firewall, newCluster} from '../support/cluster.js'
import {blocksOf, readerOf} from '../support/manual.js'

const blocks = blocksOf('README.md')

test("the README's commands for one host", async () => {
  const script = blocks.flatMap(({host, script}) => (host ? [] : [script])).join('')
  expect(script).toContain('muster ')
  const {code, output} = await readerOf(newCluster())({script})
  expect(code, output).toBe(0)
})

test("the README's commands for several hosts", async () => {
  const onHosts = blocks.filter(({host}) => host)
  expect(onHosts).not.toEqual([])
  const type = readerOf(newCluster())
  for (const block of onHosts) {
    const {code, output} = await type(block)
    expect(code, `${block.script}\n${output}`).toBe(0)
  }
})

test("the manual's firewall rules let everything through that muster needs", async () => {
  const [, rules] = /```nft\n(.*?)\n```/s.exec(readFileSync('docs/production.md', 'utf8'))
  const accepted = rules
    .replaceAll('10.1.0.0/16', '198.18.0.0/24')
    .split('\n')
    .map((rule) => rule.replace(/ accept$/, ' meta mark set 1'))
  for (const host of [1, 2, 3]) {
    for (const rule of accepted) firewall(host, 'prerouting', rule)
    firewall(host, 'input', 'iifname eth0 meta mark != 1 ct state != { established, related } drop')
  }
  const cluster = newCluster()
  await cluster.member(['broker'], {host: 1})
  await cluster.member(['subscribe', 'deploys'], {host: 2})
  for (const line of ['publish deploys hello --wait 20s', 'probe deploys', 'doctor']) {
    const {code, stdout, stderr} = await cluster.run(line.split(' '), {host: 3})
    expect(code, stdout + stderr).toBe(0)
  }
})
