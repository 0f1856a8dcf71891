import {mkdirSync, readdirSync, readFileSync, symlinkSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {newCluster, until} from '../support/cluster.js'
import {newsCluster} from '../support/delivery.js'

const NAME = 'n|$(touch${IFS}ran)`touch${IFS}ran`"\'\\'
const TOPIC = `t${NAME}`
const TEXT = 'a\u001b[2Jb\nc|d$(touch ran)"\\\r\u009b1m\u202e'
const CONTROL = /(?!\n)\p{C}/u

test('awkward names, tags and stderr tails stay text everywhere, and no key gets out', async () => {
  const cluster = newCluster()
  const broker = await cluster.member(['broker', '--on-event', 'env >> env; echo "$MUSTER_MEMBER" >> members'])
  const flags = ['--name', NAME, '--tag', `k=${TEXT}`, '--exec', 'env >> env; cat >&2; exit 4']
  await (await cluster.member(['subscribe', TOPIC, ...flags])).record({type: 'subscribed'})
  const printed = []
  const linesOf = async (...args) => {
    const {stdout, stderr} = await cluster.run(args)
    printed.push(stdout, stderr)
    expect(stdout + stderr).not.toMatch(CONTROL)
    return stdout.trimEnd().split('\n')
  }

  expect(await linesOf('members', '--no-header')).toHaveLength(2)
  expect(await linesOf('topic', 'list', '--no-header')).toEqual([expect.stringContaining(NAME)])
  expect(await linesOf('publish', TOPIC, TEXT, '--no-header')).toContainEqual(
    expect.stringMatching(/exit 4: c\|d.*202e$/),
  )
  for (const view of [['events'], ['doctor'], ['dashboard', '--once']])
    expect(await linesOf(...view)).toContainEqual(expect.stringContaining(NAME))
  for (const check of [['members'], ['probe', TOPIC]]) {
    const nagios = (absent) => linesOf(...check, '--expect', `${NAME},${absent}`, '--format', 'nagios')
    expect(await nagios('x(y')).toEqual([expect.stringMatching(/^MUSTER WARNING [^|]*x\(y[^|]*\|[^|]*$/)])
    expect(await nagios('x|y')).toEqual([expect.stringMatching(/^MUSTER UNKNOWN [^|]*x¦y[^|]*$/)])
  }
  expect(await linesOf('members', '--format', 'nagios', '--config', TEXT)).toEqual([
    expect.stringMatching(/^MUSTER UNKNOWN [^|]*$/),
  ])

  const read = (file) => readFileSync(join(cluster.dir, file), 'utf8')
  await until(() => expect(read('members').split('\n')).toContain(NAME))
  expect(readdirSync(cluster.dir)).not.toContain('ran')
  expect(read('env')).toMatch(/MUSTER_PUBLISHER=/)
  expect([read('env'), broker.stdout, broker.stderr, ...printed].join('')).not.toContain(
    read('config/muster/key').trim(),
  )
})

test('files with awkward names land in --save-to, and never through a link', async () => {
  const cluster = await newsCluster()
  const names = ['link', 'a\nb\u001b[2J', '$(touch ran)', '-rf']
  for (const folder of ['in', 'out']) mkdirSync(join(cluster.dir, folder))
  const outside = cluster.write('outside', 'old')
  symlinkSync(outside, join(cluster.dir, 'in/link'))
  const subscriber = await cluster.subscribe('a', ['--save-to', 'in'])
  for (const name of names) {
    expect((await cluster.publish(['--file', cluster.write(`out/${name}`, name)])).code).toBe(0)
    expect(readFileSync(join(cluster.dir, 'in', name), 'utf8')).toBe(name)
  }
  expect(readdirSync(join(cluster.dir, 'in')).sort()).toEqual(names.toSorted())
  expect(readFileSync(outside, 'utf8')).toBe('old')
  expect(subscriber.stdout + subscriber.stderr).not.toMatch(CONTROL)
})
