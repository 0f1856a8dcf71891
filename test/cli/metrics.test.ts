import {readFileSync} from 'node:fs'

import {expect, test} from 'vitest'

import {until} from '../support/cluster.js'
import {meteredCluster} from '../support/metrics.js'

test('the metrics follow the cluster, and a member that is gone leaves no series', async () => {
  const {cluster, subscriber, scrape} = await meteredCluster()
  expect((await scrape('broker')).split('\n')).toEqual(
    expect.arrayContaining([
      'muster_members{state="alive"} 2',
      'muster_member_restarts_total{member="web-1"} 1',
      'muster_topic_live{topic="deploys"} 1',
      'muster_topic_bytes_total{topic="deploys"} 5',
      'muster_subscriber_lag_bytes{topic="deploys",subscriber="web-1"} 0',
      'muster_dropped_packets_total{reason="forged"} 0',
      'muster_repair_packets_total 0',
      expect.stringMatching(/^muster_polls_total [1-9]/),
    ]),
  )
  expect(await scrape('subscriber')).toMatch(
    /^muster_responses_sent_total [1-9].*^muster_responses_suppressed_total 0/ms,
  )

  await subscriber.kill()
  await until(async () => (await scrape('broker')).includes('muster_member_up{member="web-1",role="subscriber"} 0'))
  await cluster.run(['members', 'forget', 'web-1'])
  await until(async () => !(await scrape('broker')).includes('web-1'))
})

test('the rules and the manual name only metrics that exist', async () => {
  const {cluster, scrape} = await meteredCluster()
  cluster.write('host.toml', '[service.idle]\ncommand = "true"')
  await cluster.member(['serve', '--name', 'host', '--config', 'host.toml'])
  await until(async () => (await scrape('broker')).includes('muster_service_passing{member="host",service="idle"} 1'))
  const served = (await scrape('broker')) + (await scrape('subscriber'))
  const text = ['examples/alerts.yml', 'docs/monitoring.md'].map((path) => readFileSync(path, 'utf8')).join()
  expect(text.match(/muster_\w+/g).filter((name) => !served.includes(`# TYPE ${name} `))).toEqual([])
})

test('a bare port is on loopback alone; a taken or senseless one is refused', async () => {
  const {cluster, ports, subscriber} = await meteredCluster()
  await expect(fetch(`http://127.0.0.2:${ports.broker}/metrics`)).rejects.toThrow()
  for (const [endpoint, code] of [
    [`${ports.broker}`, 'PORT_IN_USE'],
    ['70000', 'BAD_USAGE'],
    ['http://x', 'BAD_USAGE'],
  ]) {
    const result = await cluster.run(['agent', '--json', '--metrics', endpoint])
    expect([result.code, result.json.error.code]).toEqual([3, code])
  }
  // The scraper's open connection must not keep a member from leaving.
  await fetch(`http://127.0.0.1:${ports.subscriber}/metrics`)
  expect(await subscriber.kill('SIGTERM')).toBe(0)
})
