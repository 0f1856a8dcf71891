import {execFileSync} from 'node:child_process'
import {existsSync, readFileSync} from 'node:fs'
import {join} from 'node:path'

import {onTestFinished} from 'vitest'

import {BIN, until} from './cluster.js'

/** Runs `muster ARGS` on a real terminal, between a line that says BEFORE and one with its exit status. */
export function inTerminal(cluster, args, [columns, rows]) {
  const {NO_COLOR: _, ...env} = cluster.env
  const options = ['-u', '-f', '/dev/null', '-S', join(cluster.dir, 'tmux')]
  const tmux = (...words) => execFileSync('tmux', [...options, ...words], {encoding: 'utf8', env})
  const script = 'echo BEFORE; modes=$(stty -g); "$@"; echo "EXIT $? $([ $modes = $(stty -g) ] && echo restored)"; read'
  const log = join(cluster.dir, 'terminal.log')
  tmux(
    'new-session',
    '-d',
    '-x',
    `${columns}`,
    '-y',
    `${rows}`,
    'bash',
    '-c',
    script,
    '-',
    process.execPath,
    BIN,
    ...args,
  )
  tmux('pipe-pane', `cat > ${log}`)
  onTestFinished(() => void tmux('kill-server'))
  const text = () => tmux('capture-pane', '-p')
  return {
    tmux,
    text,
    keys: (...keys) => tmux('send-keys', ...keys),
    /** Every byte that the program has written. */
    written: () => (existsSync(log) ? readFileSync(log, 'utf8') : ''),
    shows: (pattern, timeout) =>
      until(() => {
        const screen = text()
        if (!pattern.test(screen)) throw new Error(`No ${pattern} in:\n${screen}`)
        return screen
      }, timeout),
  }
}
