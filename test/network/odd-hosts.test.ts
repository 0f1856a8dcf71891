// These need root, to take another uid or to be the first process of a namespace.
import {execFileSync} from 'node:child_process'
import {chmodSync, mkdirSync, readFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {BIN, newCluster, until} from '../support/cluster.js'
import {newsCluster} from '../support/delivery.js'

// It may read anything, so that the test does not depend on where Node and this repository are.
const AS_STRANGER = [
  '--reuid=4001',
  '--regid=4001',
  '--clear-groups',
  '--inh-caps=+dac_read_search',
  '--ambient-caps=+dac_read_search',
]

test('a uid with no passwd entry, HOME or SHELL can run muster, and its program gets neither', async () => {
  const cluster = newCluster()
  const run = (...args) =>
    cluster.spawn('setpriv', [...AS_STRANGER, 'env', '-i', process.execPath, BIN, ...args]).result()
  const version = await run('--version')
  expect([version.code, version.stderr]).toEqual([0, ''])
  const wrapped = await run('agent', '--key-file', cluster.keyFile, '--', '/usr/bin/env')
  expect([wrapped.code, wrapped.stdout]).toEqual([0, ''])
  const broker = await run('broker', '--key-file', cluster.keyFile)
  expect([broker.code, broker.stderr]).toEqual([3, expect.stringContaining('--state-dir')])
})

test('a home that cannot be read brings no warning', async () => {
  const cluster = newCluster()
  const HOME = join(cluster.dir, 'home')
  mkdirSync(HOME)
  chmodSync(HOME, 0)
  const env = {HOME, XDG_CONFIG_HOME: '', XDG_CACHE_HOME: '', MUSTER_KEY_FILE: cluster.keyFile}
  const args = ['--bounding-set=-dac_override,-dac_read_search', process.execPath, BIN, 'members']
  const {stderr} = await cluster.spawn('setpriv', args, {env}).result()
  expect(stderr).toMatch(/^error: No member/)
})

test('a member that has run out of descriptors says so, is not green, and recovers', async () => {
  const cluster = await newsCluster()
  const subscriber = await cluster.subscribe('web', ['--exec', 'cat'])
  const limit = (count) => execFileSync('prlimit', [`--pid=${subscriber.pid}`, `--nofile=${count}:`])
  const nagios = async () => (await cluster.run(['members', '--format', 'nagios'])).stdout
  limit(3)
  await until(() => subscriber.stderr.includes('run out of file descriptors'))
  await until(async () => expect(await nagios()).toMatch(/WARNING.*web: out of file descriptors/))
  expect((await cluster.run(['dashboard', '--json'])).json.reasons).toContain('web: out of file descriptors')
  expect((await cluster.publish(['x'])).json.missing).toMatchObject([{stderrTail: expect.stringContaining('EMFILE')}])

  limit(1024)
  await until(async () => expect(await nagios()).toMatch(/OK/))
  expect((await cluster.publish(['y'])).code).toBe(0)
})

test("as a container's first process, an agent reaps its program's orphans", async () => {
  const cluster = newCluster()
  const script = `sh -c 'sleep 0.1 & echo $! > orphan'; while [ -e /proc/$(cat orphan) ]; do sleep 0.1; done`
  const container = ['--pid', '--fork', '--mount-proc', '--kill-child', process.execPath, BIN]
  expect(await cluster.spawn('unshare', [...container, 'agent', '--', 'sh', '-c', script]).exited).toBe(0)
  expect(readFileSync(join(cluster.dir, 'orphan'), 'utf8')).toMatch(/^\d+\n$/)
})
