import {spawn} from 'node:child_process'
import {once} from 'node:events'
import {readFileSync} from 'node:fs'
import {createServer} from 'node:http'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {parseUnit} from '../../src/runtime/services/instances.js'
import {resolveService} from '../../src/runtime/services/service-options.js'
import {WatchedService} from '../../src/runtime/services/watched-service.js'
import {newCluster, until} from '../support/cluster.js'

function watched(options, hint = () => {}) {
  const service = new WatchedService(resolveService('app', options), {act: (action) => action(0), hint})
  onTestFinished(() => service.close())
  const ask = (kind) => new Promise((resolve) => service.spec.probe[kind]((_now, result) => resolve(result)))
  return {check: () => ask('check'), identify: () => ask('identify')}
}

async function serverAt(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return `127.0.0.1:${server.address().port}`
}

test.each([
  ['204', (response) => response.writeHead(204).end(), 'ok', ''],
  [
    '503',
    (response) => response.writeHead(503).end('no database\n'),
    'critical',
    'HTTP 503 Service Unavailable: no database',
  ],
  ['a redirect', (response) => response.writeHead(302, {location: '/login'}).end(), 'critical', 'HTTP 302 Found'],
  ['silence', () => {}, 'critical', 'timed out after 2s'],
  ['a body that never ends', (response) => response.writeHead(200).write('o'), 'critical', 'timed out after 2s'],
])('an HTTP check that meets %s', async (_, answer, status, output) => {
  const address = await serverAt((_request, response) => answer(response))
  expect(await watched({http: `http://${address}/`}).check()).toEqual({status, output})
})

test('a TCP check passes on a connection', async () => {
  expect(await watched({tcp: await serverAt()}).check()).toMatchObject({status: 'ok'})
  expect(await watched({tcp: '127.0.0.1:1'}).check()).toEqual({
    status: 'critical',
    output: expect.stringContaining('ECONNREFUSED'),
  })
})

test.each([
  [0, 'ok'],
  [1, 'warning'],
  [2, 'critical'],
  [3, 'unknown'],
  [127, 'critical'],
])('a command that exits %i is %s', async (code, status) => {
  const command = `echo "$MUSTER_SERVICE says"; exit ${code}`
  expect(await watched({command, timeoutMs: 30_000}).check()).toEqual({status, output: 'app says'})
})

test('a command that hangs fails, and is killed with its children', async () => {
  const pidFile = join(newCluster().dir, 'pid')
  const command = `trap '' TERM; sleep 600 & echo $! > ${pidFile}; wait`
  expect(await watched({command}).check()).toEqual({status: 'critical', output: 'timed out after 2s'})
  const stateOf = () => readFileSync(`/proc/${readFileSync(pidFile, 'utf8').trim()}/stat`, 'utf8').split(' ')[2]
  await until(() => expect(() => expect(stateOf()).not.toBe('Z')).toThrow())
})

test('a pid file tells the runs of a service apart, and its change is a hint', async () => {
  const cluster = newCluster()
  const start = () => {
    const child = spawn('sleep', ['600'])
    onTestFinished(() => child.kill('SIGKILL'))
    cluster.write('pid', ` ${child.pid}\r\n/var/lib/more\n`)
    return child
  }
  let hints = 0
  const service = watched({pidFile: join(cluster.dir, 'pid'), timeoutMs: 30_000}, () => hints++)
  expect(await service.identify()).toEqual({down: expect.stringContaining('ENOENT')})
  const first = start()
  await until(() => hints > 0)
  const {instance} = await service.identify()
  expect(await service.identify()).toEqual({instance})
  first.kill('SIGKILL')
  await once(first, 'exit')
  expect(await service.identify()).toEqual({down: expect.stringContaining('is not running')})
  start()
  expect(await service.identify()).toEqual({instance: expect.not.stringMatching(`^${instance}$`)})
})

// The properties and their values are those of org.freedesktop.systemd1(5).
test.each([
  [
    'NRestarts=2\nLoadState=loaded\nActiveState=active\nSubState=running\nInvocationID=0f\n',
    {instance: '0f', restarts: 2},
  ],
  ['LoadState=loaded\nActiveState=reloading\nSubState=reload\nInvocationID=0f\n', {instance: '0f', restarts: 0}],
  [
    'LoadState=loaded\nActiveState=activating\nSubState=auto-restart\nInvocationID=0f\n',
    {down: 'u is activating (auto-restart)'},
  ],
  ['LoadState=loaded\nActiveState=failed\nSubState=failed\nInvocationID=0f\n', {down: 'u is failed (failed)'}],
  ['LoadState=not-found\nActiveState=inactive\nSubState=dead\nInvocationID=\n', {down: 'systemd has no unit u'}],
  ['', {down: 'u is unknown (unknown)'}],
])('systemctl show: %j', (shown, run) => {
  expect(parseUnit('u', shown)).toEqual(run)
})
