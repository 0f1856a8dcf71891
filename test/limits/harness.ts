// A case has `at`, which must work, and `past`, which runs under the kernel's caps. Each gets the limit's value.
import {execFileSync} from 'node:child_process'
import {readFileSync} from 'node:fs'

import {describe, expect, onTestFinished, test} from 'vitest'

import {LIMITS} from '../../src/core/limits.js'

const MORE_MEMORY_BYTES = 384 * 1024 * 1024
const MORE_CPU_SECONDS = 20
const WALL_MS = 45_000

const prlimit = (...args) => execFileSync('prlimit', ['--pid', String(process.pid), ...args], {encoding: 'utf8'})

/**
 * Until the test ends, this process can grow and compute only so much more, and what it starts inherits the same caps.
 * Unlike a heap size and a test's timeout, these also stop buffers that pile up and a loop that never yields.
 */
export function capThisProcess() {
  const [data, cpu] = prlimit('--data', '--cpu', '--noheadings', '--raw', '--output=SOFT').trim().split('\n')
  const usedBytes = 1024 * Number(/VmData:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1])
  const {user, system} = process.cpuUsage()
  prlimit(`--data=${usedBytes + MORE_MEMORY_BYTES}:`, `--cpu=${Math.ceil((user + system) / 1e6) + MORE_CPU_SECONDS}:`)
  onTestFinished(() => void prlimit(`--data=${data}:`, `--cpu=${cpu}:`))
}

/** `lowerTo` stands in for a value that takes too long to reach with real sockets. It holds in this process alone. */
function valueOf(name, lowerTo) {
  const real = LIMITS[name]
  onTestFinished(() => void (LIMITS[name] = real))
  return (LIMITS[name] = lowerTo ?? real)
}

export function testLimits(cases) {
  describe.each(Object.entries(cases))('%s', (name, {at, past, lowerTo}) => {
    test('at the limit', async () => {
      expect.hasAssertions()
      await at(valueOf(name, lowerTo))
    })
    test('past the limit', {timeout: WALL_MS}, async () => {
      expect.hasAssertions()
      capThisProcess()
      await past(valueOf(name, lowerTo))
    })
  })
}

/** A failure that states the limit and has a remedy. */
export function expectRefusal(failure, stated, code = 'LIMIT_EXCEEDED') {
  expect(failure).toMatchObject({code})
  expect([failure.message, ...failure.suggestions].join(' ')).toMatch(new RegExp(`\\b${stated}\\b`))
  expect(failure.suggestions).not.toHaveLength(0)
}

export function thrownBy(action) {
  try {
    action()
  } catch (error) {
    return error
  }
}

export const times = (count, make) => Array.from({length: count}, (_, index) => make(index))

/** Text of so many bytes and about half as many characters, so that a limit that counts characters shows. */
export const textOf = (bytes) => 'é'.repeat(bytes >> 1) + 'x'.repeat(bytes & 1)
