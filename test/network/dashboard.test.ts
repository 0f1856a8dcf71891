import {execFileSync} from 'node:child_process'

import {expect, test} from 'vitest'

import {newCluster, until} from '../support/cluster.js'
import {inTerminal} from '../support/tmux.js'
import {topicCluster} from '../support/topic-cluster.js'

const CLEARS = ['\u001B[2J', '\u001B[3J', '\u001Bc']

test('it fits at each size, never clears the screen, and gives the terminal back', async () => {
  const {cluster} = await topicCluster(['web-1', 'web-2'])
  const terminal = inTerminal(cluster, ['dashboard'], [200, 50])
  for (const [columns, rows] of [
    [200, 50],
    [80, 24],
    [50, 12],
    [120, 30],
  ]) {
    terminal.tmux('resize-window', '-x', `${columns}`, '-y', `${rows}`)
    // The verdict is on the first row, the keys are on the last, and a rule ends at the edge.
    await terminal.shows(
      new RegExp(`^ ✓ ALL WELL.*\n.*\n─ Members .{${columns - 12}} ─\n(.*\n){${rows - 4}}.*q quit\n$`),
    )
  }
  terminal.keys('q')
  expect((await terminal.shows(/EXIT/)).trim()).toBe('BEFORE\nEXIT 0 restored')
  expect(terminal.tmux('display', '-p', '#{alternate_on} #{cursor_flag} #{wrap_flag}').trim()).toBe('0 1 1')
  expect(terminal.written()).toContain('ALL WELL')
  expect(CLEARS.filter((clear) => terminal.written().includes(clear))).toEqual([])
})

test('keys filter, probe and restart', async () => {
  const {cluster, subscribe, broker} = await topicCluster(['web-1'])
  await subscribe('web-2', 0, '--allow-inject')
  const terminal = inTerminal(cluster, ['dashboard'], [80, 24])
  await terminal.shows(/3 members alive/)
  terminal.keys('r', 'y')
  await terminal.shows(/✗ .*broker.*inject/)
  terminal.keys('/web-2', 'Enter', 'p')
  await terminal.shows(/✓ web-2 answered in/)
  terminal.keys('r')
  await terminal.shows(/Restart web-2\?/)
  terminal.keys('y')
  await terminal.shows(/WARNING.*web-2 +↻ restarted.*RESTARTED +web-2.*✓ web-2 restarted: caught by/s)
  expect(broker.records({type: 'restarted'})).toHaveLength(1)
})

test('it follows another member when its source dies, and is stale while nobody answers', async () => {
  const cluster = newCluster()
  const terminal = inTerminal(cluster, ['dashboard'], [100, 24])
  await terminal.shows(/UNKNOWN +No member answered/)
  const agents = {}
  for (const name of ['a', 'b', 'c']) agents[name] = await cluster.member(['agent', '--name', name])
  const [, source] = /via (\w)/.exec(await terminal.shows(/3 members alive/))
  await agents[source].kill()
  await terminal.shows(new RegExp(`TROUBLE +${source} failed.*via [^${source}].*✗ failed +${source} +crashed`, 's'))

  for (const agent of Object.values(agents)) agent.signal('SIGSTOP')
  await terminal.shows(/STALE.*Members \(stale\)/s)
  for (const agent of Object.values(agents)) agent.signal('SIGCONT')
  await terminal.shows(/TROUBLE/)
})

test('a mistyped command does not prompt on a terminal', async () => {
  await inTerminal(newCluster(), ['dashbaord'], [80, 24]).shows(/Did you mean `muster dashboard`.*EXIT 3 restored/s)
})

test('the demo opens the dashboard, and SIGTERM leaves neither a process nor a broken terminal', async () => {
  const terminal = inTerminal(newCluster(), ['demo'], [100, 30])
  await terminal.shows(/7 hosts healthy.*KiB\/s/s, 60_000)
  const childrenOf = (pid) => execFileSync('pgrep', ['-P', pid], {encoding: 'utf8'}).trim().split('\n')
  const [demo] = childrenOf(terminal.tmux('display', '-p', '#{pane_pid}').trim())
  const members = childrenOf(demo)
  process.kill(Number(demo), 'SIGTERM')
  await terminal.shows(/BEFORE.*EXIT \d+ restored/s)
  expect(members.length).toBeGreaterThanOrEqual(7)
  for (const pid of members) await until(() => expect(() => process.kill(Number(pid), 0)).toThrow('ESRCH'))
})
