// What the last release could do works between its processes and today's, whichever has which role.
import {mkdirSync, readFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {hostAddress, until} from '../../support/cluster.js'
import {noise, numberedLines, sha256} from '../../support/delivery.js'
import {mixedCluster, RELEASES} from '../../support/last-release.js'

const BOTH = ['old', 'new']
const SUBSCRIBERS = ['sub-new', 'sub-old']

/** A leader, a broker and a subscriber of each release, on hosts 1 to 4. */
async function startFleet(leaderRelease, brokerRelease) {
  const cluster = mixedCluster()
  const leader = await cluster[leaderRelease].member(['agent', '--name', 'leader'], {host: 1})
  await leader.record({type: 'joined', member: 'leader'})
  const subscribe = (release, host) => {
    mkdirSync(join(cluster.dir, release))
    return cluster[release].member(['subscribe', 'news', '--name', `sub-${release}`, '--save-to', release], {host})
  }
  const [broker, ...subscribers] = await Promise.all([
    cluster[brokerRelease].member(['broker', '--name', 'broker'], {host: 2}),
    subscribe('old', 3),
    subscribe('new', 4),
  ])
  for (const subscriber of subscribers) await subscriber.record({type: 'subscribed'})
  return {cluster, leader, broker, subscribers}
}

test.for(BOTH.flatMap((leader) => BOTH.map((broker) => ({leader, broker}))))(
  'clients of both releases work under an $leader leader and an $broker broker',
  async ({leader, broker}) => {
    const {cluster, subscribers} = await startFleet(leader, broker)
    const content = noise(1_000_000)
    for (const client of BOTH) {
      const ask = async (line, input) => {
        const result = await cluster[client].run([...line.split(' '), '--json'], {host: 5, input})
        expect(result.code, `${client} muster ${line}: ${result.stdout}${result.stderr}`).toBe(0)
        return result
      }
      expect((await ask('members --min 4 --wait 20s')).json).toMatchObject({leader: 'leader', broker: 'broker'})
      expect((await ask('probe news --all')).json.responders.map(({name}) => name).sort()).toEqual(SUBSCRIBERS)
      await ask(`topic set news allow-publish=*,${client}`)
      expect((await ask('topic list')).stdout).toContain('sub-old')
      expect((await ask('events')).stdout).toContain('topic-joined')

      expect((await ask('publish news', numberedLines(500))).json).toMatchObject({delivered: SUBSCRIBERS, missing: []})
      cluster.write(`from-${client}`, content)
      expect((await ask(`publish news --file from-${client}`)).json.delivered).toEqual(SUBSCRIBERS)
      for (const folder of BOTH) {
        expect(sha256(readFileSync(join(cluster.dir, folder, `from-${client}`)))).toBe(sha256(content))
      }
    }
    const lines = numberedLines(500).repeat(2).trimEnd().split('\n')
    for (const subscriber of subscribers) {
      await until(() => expect(subscriber.records({type: 'message'}).map(({data}) => data)).toEqual(lines))
    }
  },
)

test('levels are right under an old leader, and versions once a new one leads', async () => {
  const cluster = mixedCluster()
  const agents = {}
  for (const [index, [name, release]] of Object.entries({a: 'old', b: 'new', c: 'new', d: 'old'}).entries()) {
    agents[name] = await cluster[release].member(['agent', '--name', name], {host: index + 1})
    await agents.a.record({type: 'joined', member: name})
  }
  const ask = (line) => cluster.new.run(line.split(' '), {host: 5})
  const listed = async (field) => {
    const {json} = await ask('members --json')
    return [json.level, Object.fromEntries(json.members.map((member) => [member.name, member[field]]))]
  }
  const {old, new: today} = RELEASES

  await until(async () => expect(await listed('level')).toEqual([1, {a: 1, b: 2, c: 2, d: 1}]))
  const {json: diagnosis} = await ask('doctor --json')
  expect(diagnosis.findings).toMatchObject([{code: 'VERSIONS_DIFFER', severity: 'warning'}])
  expect(diagnosis.members.map(({level}) => level)).toEqual([1, 2, 2, 1])

  await agents.a.kill('SIGTERM')
  const versions = {b: today.version, c: today.version}
  await until(async () => expect(await listed('version')).toEqual([1, {...versions, d: old.version}]))
  expect((await ask('members')).stdout).toMatch(new RegExp(`^d .* ${old.version}`, 'm'))

  await agents.d.kill('SIGTERM')
  await until(async () => expect(await listed('version')).toEqual([2, versions]))
})

test.for([
  ['old', 'new'],
  ['new', 'old'],
])('without multicast, the %s leader and broker crashes and the %s standby takes over', async ([first, second]) => {
  const cluster = mixedCluster()
  const seeds = ['--no-multicast', '--peer', hostAddress(1), '--peer', hostAddress(2)]
  const member = (release, host, line) => cluster[release].member([...line.split(' '), ...seeds], {host})
  const ask = (release, line) => cluster[release].run([...line.split(' '), ...seeds, '--json'], {host: 5})
  const active = await member(first, 1, 'broker --name active')
  await active.record({type: 'joined', member: 'active'})
  await member(second, 2, 'broker --name standby')
  const subscribers = [
    await member('old', 3, 'subscribe news --name sub-old --allow-inject'),
    await member('new', 4, 'subscribe news --name sub-new --allow-inject'),
  ]
  expect((await ask(second, 'members --min 4 --wait 20s')).json).toMatchObject({leader: 'active', broker: 'active'})
  expect((await ask(second, 'topic set news quorum=2')).code).toBe(0)

  expect((await ask('new', 'inject restart sub-old')).code).toBe(0)
  expect((await ask('old', 'inject restart sub-new')).code).toBe(0)
  await active.kill()
  for (const subscriber of subscribers) await subscriber.record({type: 'failed', member: 'active', cause: 'crashed'})
  const published = await ask(first, `publish news hello --expect ${SUBSCRIBERS} --wait 20s`)
  expect(published.json).toMatchObject({status: 'complete', delivered: SUBSCRIBERS})
  expect((await ask(first, 'topic get news')).json.attributes.quorum).toBe('2')
})
