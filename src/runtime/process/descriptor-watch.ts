import {closeSync, openSync} from 'node:fs'
import {devNull} from 'node:os'

import type {Failure} from '../../core/errors.js'

const POLL_MS = 1000
/** A connection and a handler need about this many at once. */
const SPARE_DESCRIPTORS = 8
/** Keeps a member that hovers at its limit from flooding the ring with changes. */
const RECOVERY_POLLS = 5

export const OUT_OF_DESCRIPTORS: Failure = {
  code: 'OUT_OF_DESCRIPTORS',
  message: 'This process has run out of file descriptors, so it cannot open connections or files.',
  suggestions: ['Raise its limit on open files: `ulimit -n`, or LimitNOFILE= in a systemd unit.'],
}

/** Whether that is the error, or what caused it. */
export function lacksDescriptors(error: unknown): boolean {
  if (!(error instanceof Error)) return false
  return ['EMFILE', 'ENFILE'].includes((error as NodeJS.ErrnoException).code ?? '') || lacksDescriptors(error.cause)
}

/**
 * Tells when descriptors run out and when they are back, and returns what stops it. Heartbeats need no new ones, and
 * Node drops the connections that it cannot accept without a word, so nothing else would show it.
 */
export function watchDescriptors(onChange: (exhausted: boolean) => void): () => void {
  let goodPolls = RECOVERY_POLLS
  const timer = setInterval(() => {
    const before = goodPolls
    goodPolls = hasSpares() ? goodPolls + 1 : 0
    if (goodPolls === 0 && before >= RECOVERY_POLLS) onChange(true)
    if (goodPolls === RECOVERY_POLLS) onChange(false)
  }, POLL_MS).unref()
  return () => clearInterval(timer)
}

function hasSpares(): boolean {
  const opened: number[] = []
  try {
    while (opened.length < SPARE_DESCRIPTORS) opened.push(openSync(devNull, 'r'))
    return true
  } catch (error) {
    return !lacksDescriptors(error)
  } finally {
    for (const fd of opened) closeSync(fd)
  }
}
