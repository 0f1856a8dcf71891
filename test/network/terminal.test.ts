import {expect, test} from 'vitest'

import {newCluster} from '../support/cluster.js'
import {inTerminal} from '../support/tmux.js'

test('on a terminal a mistyped command is offered, and not run when the answer is no', async () => {
  const terminal = inTerminal(newCluster(), ['keygne'], [80, 24])
  await terminal.shows(/Did you mean keygen\?/)
  terminal.keys('n', 'Enter')
  expect(await terminal.shows(/EXIT/)).toContain('EXIT 3 restored')
})
