// Remakes docs/dashboard.svg: runs `muster demo` in tmux, waits for its first restart, and draws the screen.
import {execFileSync} from 'node:child_process'
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'
import {setTimeout as sleep} from 'node:timers/promises'
import {fileURLToPath} from 'node:url'

import {terminalSvg} from './terminal-svg.js'

const [COLUMNS, ROWS] = [104, 26]
const PATIENCE_MS = 60_000

const root = fileURLToPath(new URL('..', import.meta.url))
const folder = mkdtempSync(join(tmpdir(), 'muster-picture-'))
const {NO_COLOR: _, ...env} = process.env
const tmux = (...args) =>
  execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', join(folder, 'tmux'), ...args], {encoding: 'utf8', env})

tmux('new-session', '-d', '-x', `${COLUMNS}`, '-y', `${ROWS}`, process.execPath, join(root, 'bin/run.js'), 'demo')
try {
  for (
    const giveUpAtMs = Date.now() + PATIENCE_MS;
    !tmux('capture-pane', '-p').includes('RESTARTED');
    await sleep(200)
  ) {
    if (Date.now() > giveUpAtMs) throw new Error(`The demo showed no restart:\n${tmux('capture-pane', '-p')}`)
  }
  // Lets the restarted member subscribe again.
  await sleep(3000)
  writeFileSync(join(root, 'docs/dashboard.svg'), terminalSvg(tmux('capture-pane', '-p', '-e', '-N'), COLUMNS, ROWS))
} finally {
  tmux('kill-server')
  rmSync(folder, {recursive: true})
}
