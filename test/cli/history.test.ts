import {readFileSync, rmSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {newCluster, until} from '../support/cluster.js'

test('events of services and drains reach the hook, and outlast a kill and a clean stop of the only host', async () => {
  const cluster = newCluster()
  cluster.write('host.toml', '[service.web]\ncommand = "test ! -e broken || exit 2"\ninterval = "100ms"')
  const hook = 'echo "$MUSTER_EVENT/$MUSTER_MEMBER/$MUSTER_SERVICE" >> hooked'
  const serve = () => cluster.member(['serve', '--name', 'h', '--config', 'host.toml', '--on-event', hook])
  const hooked = (line) => until(() => readFileSync(join(cluster.dir, 'hooked'), 'utf8').includes(`${line}\n`))

  cluster.write('hooked', '')
  const first = await serve()
  await until(async () => (await cluster.run(['status'])).code === 0)
  const broken = cluster.write('broken', '')
  await hooked('service-failed/h/web')
  rmSync(broken)
  await hooked('service-recovered/h/web')
  await first.kill()

  const second = await serve()
  await cluster.run(['drain', 'h', '--for', '1h'])
  await hooked('drained/h/')
  expect(await second.kill('SIGTERM')).toBe(0)

  await serve()
  const types = ['service-failed', 'service-recovered', 'drained']
  const {stdout, stderr} = await cluster.run(['events', '--since', '24h', '--type', types.join(), '--json'])
  expect(stdout.match(/(?<="type":")[^"]+/g)).toEqual(types)
  expect(stderr).toMatch(/no member that answered was watching/)
})
