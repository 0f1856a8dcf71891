// These need root, to run a subscriber as another user.
import * as fs from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {BIN} from '../support/cluster.js'
import {newsCluster} from '../support/delivery.js'
import {mixedCluster} from '../support/last-release.js'

const [USER, ITS_GROUP, STRANGER] = [4001, 4002, 4003]

test('a subscriber that is not root keeps who may read a file, or fails and says why', async () => {
  const cluster = await newsCluster()
  const folder = join(cluster.dir, 'etc')
  fs.mkdirSync(folder)
  fs.chownSync(folder, USER, USER)
  // It may read anything, so that the test does not depend on where Node and this repository are.
  const capability = ['--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search']
  fs.chmodSync(cluster.dir, 0o755)
  const identity = [`--reuid=${USER}`, `--regid=${USER}`, `--groups=${ITS_GROUP}`, ...capability]
  await cluster.subscribed(
    cluster.spawn('setpriv', [...identity, process.execPath, BIN, 'subscribe', 'news', '--save-to', folder]),
  )
  const replace = async (uid, gid, mode) => {
    const path = join(folder, 'app.conf')
    fs.writeFileSync(path, 'old')
    fs.chownSync(path, uid, gid)
    fs.chmodSync(path, mode)
    const {json} = await cluster.publish(['--file', cluster.write('app.conf', 'new')])
    const stats = fs.statSync(path)
    expect([fs.readdirSync(folder), stats.mode & 0o777]).toEqual([['app.conf'], mode])
    return [fs.readFileSync(path, 'utf8'), stats.gid, json.missing[0]?.error]
  }

  expect(await replace(0, ITS_GROUP, 0o640)).toEqual(['new', ITS_GROUP, undefined])
  expect(await replace(0, STRANGER, 0o644)).toEqual(['new', USER, undefined])
  expect(await replace(0, STRANGER, 0o640)).toEqual(['old', STRANGER, expect.stringContaining('keep the group 4003')])
  expect(await replace(STRANGER, ITS_GROUP, 0o640)).toEqual([
    'old',
    ITS_GROUP,
    expect.stringContaining('the owner 4003'),
  ])
})

test.each(['old', 'new'])(
  "a file's mode travels past subscribers of the last release, under an %s broker",
  async (broker) => {
    const cluster = mixedCluster()
    await cluster[broker].member(['broker'])
    for (const release of ['old', 'new']) {
      const subscriber = await cluster[release].member(['subscribe', 'news', '--name', release, '--save-to', release])
      await subscriber.record({type: 'subscribed'})
    }
    fs.chmodSync(cluster.write('tool', 'x'), 0o700)
    const {code, stderr} = await cluster.new.run(['publish', 'news', '--file', 'tool'])
    const modes = ['old', 'new'].map((folder) => fs.statSync(join(cluster.dir, folder, 'tool')).mode & 0o777)
    const open = 0o777 & ~process.umask()
    expect([code, ...modes]).toEqual([0, open, broker === 'new' ? 0o700 : open])
    expect(stderr).toMatch(/tool is private, but .* 0\.1\.0/)
  },
)
