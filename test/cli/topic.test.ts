import {mkdirSync, readdirSync, readFileSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {readStateFolder, stateFolder} from '../../src/runtime/fs/state-file.js'
import {setTopic} from '../../src/runtime/operations/topic-admin.js'
import {BIN, newCluster, until} from '../support/cluster.js'
import {topicCluster} from '../support/topic-cluster.js'

const folderOf = (cluster) => stateFolder(join(cluster.dir, 'state/muster'), cluster.name)

test('attributes are set, shown, and refused whole', async () => {
  const {muster} = await topicCluster(['a', 'b'])
  expect((await muster('topic set deploys quorum=2 response=tcp')).stdout).toMatch(/quorum +2 +set\nresponse +tcp +set/)
  expect(await muster('topic set deploys quorum=1 poll=everybody')).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('group or primary'),
  })
  expect((await muster('topic get deploys --json')).json).toMatchObject({attributes: {quorum: '2'}, primary: 'a'})
  expect((await muster('probe deploys --json')).json).toMatchObject({
    quorum: 2,
    responders: [{via: 'tcp'}, {via: 'tcp'}],
  })
  expect((await muster('topic list --columns topic,status,subscribers --no-header')).stdout).toBe('deploys  live  2\n')
})

test('a frozen subscriber is evicted and banned, and stays out through a restart of the broker', async () => {
  const {cluster, muster, broker, subscribe, a, b} = await topicCluster(['a', 'b'])
  b.signal('SIGSTOP')
  expect((await muster('topic evict deploys b --ban')).code).toBe(0)
  await a.record({type: 'topic-evicted', member: 'b'})
  expect(await muster('probe deploys --all --json')).toMatchObject({code: 0, json: {missing: []}})
  await broker.kill()
  await cluster.member(['broker', '--name', 'broker'])
  b.signal('SIGCONT')
  expect(await b.exited).toBe(3)
  expect(await muster('subscribe deploys --name b')).toMatchObject({code: 3, stderr: expect.stringContaining('banned')})
  await muster('topic unban deploys b')
  await (await subscribe('b')).kill('SIGTERM')
  await a.record({type: 'topic-left', member: 'b'})
})

test('a standby on the same host keeps a file of its own, and takes over with it', async () => {
  const cluster = newCluster()
  const first = await cluster.member(['broker'])
  const second = await cluster.member(['broker'])
  await cluster.run('topic set deploys quorum=7'.split(' '))
  await until(() => readdirSync(folderOf(cluster)).filter((file) => file.endsWith('.json')).length === 2)
  await first.kill()
  await second.record({type: 'failed'})
  expect((await cluster.run('topic get deploys --json'.split(' '))).json.attributes.quorum).toBe('7')
})

test.each(['{"format":"muster-bro', '{"format":"muster-broker-state","version":2}'])(
  'a broker refuses the state file %s, and leaves it alone',
  async (content) => {
    const cluster = newCluster()
    const path = join(folderOf(cluster), 'broker.json')
    mkdirSync(folderOf(cluster), {recursive: true})
    writeFileSync(path, content)
    expect(await cluster.run(['broker'])).toMatchObject({code: 3, stderr: expect.stringContaining(path)})
    expect(readFileSync(path, 'utf8')).toBe(content)
  },
)

test('a write that is cut short changes nothing', async () => {
  const cluster = newCluster()
  // A limit on file size makes the kernel write a part and then refuse, as a disk does that fills up.
  const broker = cluster.spawn('sh', ['-c', 'ulimit -f 2; exec "$@"', 'sh', process.execPath, BIN, 'broker', '--json'])
  await broker.record({type: 'ready'})
  const set = (attributes) => setTopic({...cluster.options, topic: 'deploys', attributes})
  await set({quorum: 2})
  await expect(set({quorum: 3, 'allow-publish': 'x'.repeat(4000)})).rejects.toMatchObject({code: 'STATE_NOT_SAVED'})
  expect(await readStateFolder(folderOf(cluster))).toMatchObject([{key: 'quorum', value: '2'}])
  expect(readdirSync(folderOf(cluster))).toHaveLength(1)
  expect((await set({priority: 5})).attributes.quorum).toBe('2')
})

test('kill -9 among writes loses no confirmed change', async () => {
  const {cluster, broker} = await topicCluster()
  const confirmed = []
  const writes = Array.from({length: 40}, (_, n) =>
    setTopic({...cluster.options, topic: `t${n}`, attributes: {quorum: 2}}).then(({topic}) => {
      if (confirmed.push(topic) === 10) broker.signal('SIGKILL')
    }),
  )
  await Promise.allSettled(writes)
  expect(confirmed.length).toBeGreaterThanOrEqual(10)
  expect((await readStateFolder(folderOf(cluster))).map(({topic}) => topic)).toEqual(expect.arrayContaining(confirmed))
})
