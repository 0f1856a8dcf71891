import {existsSync, mkdirSync, readFileSync, rmSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {newCluster, until} from '../support/cluster.js'

const MAIN = 'config/muster/config.toml'

function configured(files) {
  const cluster = newCluster()
  mkdirSync(join(cluster.dir, 'config/muster/conf.d'))
  for (const [file, content] of Object.entries(files)) cluster.write(`config/muster/${file}`, content)
  return cluster
}

test.each([
  ['[service.db]\ntpc = "db:1"', /conf\.d\/a\.toml, \[service\.db\]: "tpc" is not a setting.*"tcp"/s],
  ['[service.db]\ntcp = "db"', /a\.toml, \[service\.db\], key "tcp": "db" is not a host with a port/],
  ['[service.db]\nunit = "db"\ninterval = 5', /a\.toml, \[service\.db\], key "interval": "5" is not a duration/],
  ['[topic.app.config]\nexec = "true"', /\[topic\.app\]: "config".*\[topic\."app\.config"\]/s],
  ['[topic.t]\nexec = "true"', /a\.toml: \[topic\.t\] is already set in .*config\.toml/],
])('--check-config names the file, the section and the key of: %s', async (dropIn, message) => {
  const cluster = configured({'config.toml': '[topic.t]\n', 'conf.d/a.toml': dropIn})
  const {code, stderr} = await cluster.run(['serve', '--check-config'])
  expect({code, stderr}).toEqual({code: 3, stderr: expect.stringMatching(message)})
})

test('--check-config refuses timing with which serve would not start', async () => {
  const cluster = configured({'config.toml': 'announce-interval = "2s"\nswap-interval = "1s"'})
  expect(await cluster.run(['serve', '--check-config'])).toMatchObject({code: 3, stderr: expect.stringMatching(/swap/)})
})

test('a reload changes tags, services and topics in one run, and a bad file changes nothing', async () => {
  const cluster = configured({
    'config.toml': 'broker = true\r\n[tag]\r\nrole = "web"\r\n[topic.keep]\r\nexec = "cat >> kept"\r\n[topic.old]\r\n',
    'conf.d/zone.toml': '[tag]\nzone = "a"',
  })
  const host = await cluster.member(['serve', '--name', 'h'])
  await host.record({type: 'subscribed', topic: 'old'})
  const stream = cluster.start(['publish', 'keep', '--json'], {input: null})
  stream.child.stdin.write('1\n')
  await host.record({type: 'message', topic: 'keep'})

  cluster.write(MAIN, 'broker = true\n[topic.keep\n')
  host.signal('SIGHUP')
  await until(() => /config\.toml, line 2.*The settings in use stay/.test(host.stderr))
  cluster.write(MAIN, '')
  host.signal('SIGHUP')
  await until(() => /config\.toml has become empty.*The settings in use stay/.test(host.stderr))
  rmSync(join(cluster.dir, MAIN))
  host.signal('SIGHUP')
  await until(() => /config\.toml is no longer the config.*The settings in use stay/.test(host.stderr))
  cluster.write(
    MAIN,
    `broker = true\n[tag]\nrole = "db"\n[topic.keep]\nexec = "cat >> kept"\n[topic.new]
     [service.disk]\ncommand = "echo DISK WARNING; exit 1"\ninterval = "100ms"`,
  )
  host.signal('SIGHUP')
  stream.child.stdin.write('2\n')
  await host.record({type: 'subscribed', topic: 'new'})
  stream.child.stdin.end('3\n')
  expect((await stream.result()).json).toMatchObject({status: 'complete', messages: 3})
  expect(readFileSync(join(cluster.dir, 'kept'), 'utf8')).toBe('123')

  await until(async () =>
    expect((await cluster.run(['status', '--json'])).json).toMatchObject({
      status: 'warning',
      reasons: ['disk warning on h'],
      hosts: [{tags: {role: 'db', zone: 'a'}, topics: ['keep', 'new'], services: [{output: 'DISK WARNING'}]}],
    }),
  )
  expect(host.records({type: 'tags-changed'})).toHaveLength(1)
  expect(host.records({type: 'ready'})).toHaveLength(1)
})

test('a handler that hangs delays no other topic, and systemd is told of readiness', async () => {
  const cluster = configured({
    'config.toml': '[topic.slow]\nexec = "touch began; sleep 600"\n[topic.quick]\nexec = "env > seen"',
  })
  const notify = cluster.write('systemd-notify', '#!/bin/sh\necho "$NOTIFY_SOCKET $1" >> notified\n')
  await cluster.spawn('chmod', ['+x', notify]).result()
  const env = {PATH: `${cluster.dir}:${process.env.PATH}`, NOTIFY_SOCKET: '/run/x', WATCHDOG_USEC: '900000'}
  const host = await cluster.member(['serve', '--name', 'h'], {env})
  await host.record({type: 'subscribed', topic: 'quick'})
  const slow = cluster.start(['publish', 'slow', 'x'])
  await until(() => existsSync(join(cluster.dir, 'began')))
  expect((await cluster.run(['publish', 'quick', 'y'])).code).toBe(0)
  expect(slow.child.exitCode).toBe(null)
  expect(readFileSync(join(cluster.dir, 'seen'), 'utf8')).not.toContain('NOTIFY_SOCKET')
  await until(() => /^\/run\/x READY=1\n.*WATCHDOG=1/s.test(readFileSync(join(cluster.dir, 'notified'), 'utf8')))
})

test('the library serves, changes tags live, and drains', async () => {
  const {drain, serve, startAgent, status} = await import('../../dist/index.js')
  const {dir, options} = newCluster()
  const host = await serve({...options, name: 'h', stateDir: dir, services: {app: {command: 'true'}}})
  const agent = await startAgent({...options, name: 'a'})
  try {
    await host.reload({services: {app: {command: 'exit 2', failures: 1}}})
    await until(async () => (await status(options)).hosts.length === 2)
    await Promise.all([host.setTags({role: 'web'}), agent.setTags({role: 'web'})])
    await until(async () =>
      expect(await status({...options, tags: {role: 'web'}})).toMatchObject({
        reasons: ['app failing on h'],
        hosts: [{}, {}],
      }),
    )
    await drain({...options, hosts: ['h'], forMs: 60_000})
    expect(await status(options)).toMatchObject({status: 'ok', reasons: ['1 host healthy', '1 drained']})
  } finally {
    await Promise.all([host.leave(), agent.leave()])
  }
})
