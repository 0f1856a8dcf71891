import {readFileSync} from 'node:fs'
import {join} from 'node:path'
import {fileURLToPath} from 'node:url'

import {expect, test} from 'vitest'

import {generateKey} from '../../src/runtime/fs/key-file.js'
import {BIN, hostAddress, newCluster, until} from '../support/cluster.js'

const support = (file) => fileURLToPath(new URL(`../support/${file}`, import.meta.url))
const MIB = 1024 * 1024
const lines = (count, prefix) => Array.from({length: count}, (_, n) => `${prefix} ${n}\n`).join('')
const payloads = (program) =>
  program
    .records({type: 'message'})
    .map(({data}) => `${data}\n`)
    .join('')
const ringEvents = (program) =>
  program.records().filter(({type}) => /^(joined|left|failed|stalled|recovered|restarted|leader-changed)$/.test(type))

async function startMembers(cluster, subscribers, envOf = () => ({})) {
  const start = async (host, args) => {
    const node = ['--expose-gc', '--import', support('vitals.js'), BIN]
    const program = cluster.spawn(process.execPath, [...node, ...args, '--json', '--name', `h${host}`], {
      host,
      env: envOf(host),
    })
    await program.record({type: host === 1 ? 'ready' : 'subscribed'})
    return program
  }
  const members = [await start(1, ['broker'])]
  for (let host = 2; host <= subscribers + 1; host++) members.push(await start(host, ['subscribe', 'news']))
  await Promise.all(members.map((member) => member.record({type: 'joined', member: `h${members.length}`})))
  return members
}

async function vitalsOf(program) {
  const readings = () => program.stderr.match(/(?<=^vitals ).*\n/gm) ?? []
  const before = readings().length
  program.signal('SIGUSR2')
  await until(() => readings().length > before)
  return JSON.parse(readings().at(-1))
}

test('junk, a replay of a whole run and idle connections change nothing, while a publication completes', async () => {
  const cluster = newCluster()
  const capture = join(cluster.dir, 'run.pcap')
  const recorder = cluster.spawn('tcpdump', ['-i', 'br0', '-Z', 'root', '--immediate-mode', '-U', '-w', capture, 'ip'])
  await until(() => recorder.stderr.includes('listening on'))
  const recorded = await startMembers(cluster, 3)
  expect((await cluster.run(['publish', 'news'], {host: 5, input: lines(2000, 'old')})).code).toBe(0)
  expect((await cluster.run(['probe', 'news', '--all'], {host: 5})).code).toBe(0)
  await recorded[3].kill()
  await recorded[0].record({type: 'failed', member: 'h4'})
  for (const member of recorded.slice(0, 3).reverse()) await member.kill('SIGTERM')
  await recorder.kill('SIGINT')

  // The same names on the same addresses, just started: they have no replay window to go by.
  const members = await startMembers(cluster, 2)
  const view = async () => {
    const {json} = await cluster.run(['members', '--json'], {host: 5})
    return {
      view: json.view,
      departed: json.departed,
      members: json.members.map(({name, instance, state}) => [name, instance, state]),
    }
  }
  const before = {view: await view(), events: members.map(ringEvents)}
  // The bulk path makes its fixed buffers when it is first used.
  let sent = lines(20_000, 'warm')
  expect((await cluster.run(['publish', 'news'], {host: 5, input: sent})).code).toBe(0)
  const heaps = [await Promise.all(members.map(vitalsOf))]
  for (const round of ['first', 'second']) {
    const intruder = cluster.spawn(
      process.execPath,
      [support('intruder.js'), capture, hostAddress(1), hostAddress(2), hostAddress(3)],
      {host: 4},
    )
    await intruder.record({idle: 1000})
    sent += lines(5000, round)
    const {code, json} = await cluster.run(['publish', 'news', '--json'], {host: 5, input: lines(5000, round)})
    expect([code, json.delivered]).toEqual([0, ['h2', 'h3']])
    const {replayed, streams} = await intruder.record({junk: 100_000}, 60_000)
    expect(replayed).toBeGreaterThan(100)
    expect(streams).toBeGreaterThan(2)
    expect(await intruder.closed).toBe(0)
    heaps.push(await Promise.all(members.map(vitalsOf)))
  }

  expect({view: await view(), events: members.map(ringEvents)}).toEqual(before)
  for (const subscriber of members.slice(1)) expect(payloads(subscriber)).toBe(sent)
  for (const index of members.keys()) {
    const [start, first, second] = heaps.map((readings) => readings[index])
    // The first round also compiles code that had not run before.
    expect(first.heapBytes - start.heapBytes).toBeLessThan(4 * MIB)
    expect(second.heapBytes - first.heapBytes).toBeLessThan(MIB)
    expect(second.files).toBeLessThanOrEqual(start.files + 3)
  }
})

test('a key is rotated across 8 hosts during a stream, with no event and no lost message', async () => {
  const cluster = newCluster()
  const [old, fresh] = [readFileSync(cluster.keyFile, 'utf8').trim(), generateKey()]
  const keyFileOf = (host, keys) => cluster.write(`key-${host}`, keys.join('\n'))
  const members = await startMembers(cluster, 7, (host) => ({MUSTER_KEY_FILE: keyFileOf(host, [old])}))
  const eventsBefore = members.map(ringEvents)
  const publisher = cluster.start(['publish', 'news', '--json'], {host: 9, input: null})

  let sent = ''
  for (const [step, keys] of [[old, fresh], [fresh, old], [fresh]].entries()) {
    for (const [index, member] of members.entries()) {
      const batch = lines(200, `step ${step} host ${index + 1}`)
      sent += batch
      publisher.child.stdin.write(batch)
      keyFileOf(index + 1, keys)
      member.signal('SIGHUP')
      await until(() => member.stderr.match(/Reread the key file/g)?.length === step + 1)
      await until(() => payloads(members.at(-1)) === sent)
    }
  }
  publisher.child.stdin.end()

  const {code, json} = await publisher.result()
  expect([code, json.messages, json.delivered.length]).toEqual([0, 4800, 7])
  for (const subscriber of members.slice(1)) await until(() => payloads(subscriber) === sent)
  const ask = (key) => cluster.run(['members', '--json', '--key-file', cluster.write('asking', key)], {host: 9})
  await until(async () =>
    expect((await ask(fresh)).json.members.map(({keys}) => keys.length)).toEqual(Array(8).fill(1)),
  )
  expect(members.map(ringEvents)).toEqual(eventsBefore)
  expect(members.map(({stderr}) => stderr).join('')).not.toContain('warning')
  expect((await ask(old)).json.error.code).toBe('WRONG_KEY')
})
