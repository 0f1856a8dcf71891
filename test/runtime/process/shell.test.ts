/** @module-tag slow */
import {createHash, randomBytes} from 'node:crypto'

import {expect, test} from 'vitest'

import {runShell} from '../../../src/runtime/process/shell.js'
import {until} from '../../support/cluster.js'
import {isRunning} from '../../support/processes.js'

const run = (command, options) => runShell({command, timeoutMs: 30_000, ...options})

test('a command gets its variables and its whole input, also as /dev/stdin', async () => {
  const input = randomBytes(3_000_000)
  const result = await run('sha256sum /dev/stdin; echo "$WORD" >&2; exit 4', {input, env: {WORD: '$(id)'}})
  expect(result).toEqual({
    exitCode: 4,
    killedBy: undefined,
    stdoutTail: `${createHash('sha256').update(input).digest('hex')}  /dev/stdin\n`,
    stderrTail: '$(id)\n',
  })
})

test('a death by signal has the status that a shell gives, and adds nothing to stderr', async () => {
  expect(await run('kill -KILL $$')).toMatchObject({exitCode: 137, stderrTail: ''})
})

test('a slow listener gets all of the output, and only its tail is kept', async () => {
  let bytes = 0
  const onStdout = (chunk) => new Promise((resolve) => setImmediate(() => resolve((bytes += chunk.length))))
  const {stdoutTail} = await run('head -c 2000000 /dev/zero; echo end', {onStdout})
  expect([bytes, stdoutTail.length, stdoutTail.slice(-4)]).toEqual([2_000_004, 2048, 'end\n'])
})

test.each([
  ['fails', 'sleep 60 & echo $!; exit 1', {}, {exitCode: 1, killedBy: undefined}],
  ['times out', "trap '' TERM; sleep 60 & echo $!; wait", {timeoutMs: 500}, {exitCode: 124, killedBy: 'timeout'}],
])('what a command started ends when it %s', async (_, command, options, ending) => {
  const result = await run(command, options)
  expect(result).toMatchObject({...ending, stdoutTail: expect.stringMatching(/^\d+\n$/)})
  await until(() => !isRunning(Number(result.stdoutTail)))
})

test('an abort kills the command', async () => {
  const stop = new AbortController()
  const result = await run('echo up; sleep 60', {signal: stop.signal, onStdout: () => stop.abort()})
  expect(result).toMatchObject({exitCode: 137, killedBy: 'abort'})
})

test('a daemon that a successful command started stays, and is still heard', async () => {
  let heard = ''
  const daemon = `sh -c 'trap "echo bye; exit" TERM; echo $$; while :; do sleep 0.05; done' &`
  expect(await run(daemon, {onStdout: (chunk) => void (heard += chunk)})).toMatchObject({exitCode: 0})
  await until(() => heard !== '')
  process.kill(Number(heard), 'SIGTERM')
  await until(() => heard.endsWith('bye\n'))
})
