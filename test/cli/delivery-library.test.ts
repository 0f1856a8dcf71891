import {readFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, onTestFinished, test} from 'vitest'

import {LIMITS} from '../../src/core/limits.js'
import {openPublisher, publish, subscribe} from '../../src/index.js'
import {newsCluster} from '../support/delivery.js'

async function addSubscriber(cluster, topic, options) {
  const member = await subscribe(topic, {...cluster.options, ...options})
  onTestFinished(() => member.leave())
  return member
}

test('a long-lived publisher gets an outcome and a completion event for each message', async () => {
  const cluster = await newsCluster()
  const seen = []
  await addSubscriber(cluster, 'news', {
    name: 'a',
    saveTo: join(cluster.dir, 'inbox'),
    async onMessage({data}) {
      seen.push(String(data))
      if (String(data) === 'bad') throw new Error('cannot parse it')
    },
    onFile: ({path}) => seen.push(readFileSync(path, 'utf8')),
  })
  const statuses = []
  const publisher = await openPublisher('news', {
    ...cluster.options,
    onCompletion: ({first, count, status}) => statuses.splice(first, 0, ...Array(count).fill(status)),
  })
  const [good, bad] = await Promise.all([publisher.send('good'), publisher.send(Buffer.from('bad'))])
  expect(good).toEqual({status: 'complete', required: 1, delivered: ['a'], missing: []})
  expect(bad.missing).toEqual([
    {name: 'a', reason: 'handler-failed', exitCode: null, stderrTail: 'Error: cannot parse it'},
  ])
  await expect(publisher.send(Buffer.alloc(LIMITS.messageBytes + 1))).rejects.toMatchObject({code: 'LIMIT_EXCEEDED'})
  const file = publisher.sendFile(cluster.write('notes', 'in a file'))

  expect(await publisher.end()).toMatchObject({messages: 3, status: 'undelivered'})
  expect((await file).status).toBe('complete')
  expect(statuses).toEqual(['complete', 'undelivered', 'complete'])
  expect(seen).toEqual(['good', 'bad', 'in a file'])
  await expect(publisher.send('late')).rejects.toMatchObject({code: 'CLOSED'})
})

test('one process is source and destination at once', async () => {
  const cluster = await newsCluster()
  const answers = []
  await addSubscriber(cluster, 'answers', {name: 'asker', onMessage: ({data}) => answers.push(String(data))})
  await addSubscriber(cluster, 'questions', {
    name: 'oracle',
    onMessage: ({data}) => publish('answers', `${data}!`, cluster.options),
  })
  const receipt = await publish('questions', {messages: ['one', 'two']}, cluster.options)
  expect([receipt.delivered, answers]).toEqual([['oracle'], ['one!', 'two!']])
})

test('an abort ends a publication that is waiting', async () => {
  const cluster = await newsCluster()
  const stopping = new AbortController()
  async function* messages() {
    yield 'one'
    stopping.abort(new Error('enough'))
    await new Promise(() => {})
  }
  const options = {...cluster.options, signal: stopping.signal, waitMs: 60_000}
  await expect(publish('news', {messages: messages()}, options)).rejects.toThrow('enough')
})
