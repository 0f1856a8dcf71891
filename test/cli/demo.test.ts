import {readdirSync} from 'node:fs'

import {expect, test} from 'vitest'

import {newCluster, until} from '../support/cluster.js'

async function childrenOf(cluster, {pid}) {
  const {stdout} = await cluster.spawn('pgrep', ['-P', `${pid}`]).result()
  return stdout.split('\n').filter(Boolean).map(Number)
}

test("without a terminal the demo runs the tour, whatever the user's own settings say", async () => {
  const cluster = newCluster()
  cluster.write('config/muster/config.toml', 'interface = "no-such-interface"')
  const {code, stdout, stderr} = await cluster.run(['demo'], {env: {MUSTER_PEER: 'localhost:1', TMPDIR: cluster.dir}})
  expect({code, stderr}).toEqual({code: 0, stderr: ''})
  expect(stdout).toMatch(
    /\$ muster members.*reached 3 of 3.*\$ muster probe.*restarted +web-2.*postgres failing on db-1.*1 service passing.*web-3 +absent/s,
  )
  expect(readdirSync(cluster.dir).filter((name) => name !== 'cache')).toEqual(['config'])
})

test('Ctrl-C in mid-tour leaves no process behind', async () => {
  const cluster = newCluster()
  const demo = cluster.start(['demo', '--tour'])
  await until(() => demo.stdout.includes('$ muster publish'))
  const members = await childrenOf(cluster, demo)
  expect(await demo.kill('SIGINT')).toBe(130)
  expect(members.length).toBeGreaterThanOrEqual(4)
  // The shells that clean up after a kill -9 end only once the demo has.
  for (const pid of members) await until(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'))
})

test('a step that fails ends the tour with an error', async () => {
  const cluster = newCluster()
  const sabotage = cluster.write('sabotage.cjs', "if (process.argv.includes('probe')) process.exit(2)")
  const {code, stderr} = await cluster.run(['demo', '--tour'], {env: {NODE_OPTIONS: `--require ${sabotage}`}})
  expect({code, stderr}).toEqual({code: 3, stderr: expect.stringContaining('`muster probe deploys` exited 2, not 0')})
})
