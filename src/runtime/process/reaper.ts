import {readdirSync} from 'node:fs'
import {createRequire} from 'node:module'

import type {Failure} from '../../core/errors.js'
import {statusOf} from './proc.js'

const POLL_MS = 1000
const WNOHANG = 1

type WaitPid = (pid: number, status: null, options: number) => number

/**
 * A container's first process inherits every orphan, and Node reaps only its own children. The rest would stay as
 * zombies until the container has no process ids left. A child that is a zombie at two polls in a row is not Node's.
 */
export function reapOrphans(warn: (warning: Failure) => void): void {
  if (process.pid !== 1 || !statusOf(1)) return
  let earlier: number[] = []
  let waitpid: WaitPid | undefined
  const timer = setInterval(() => {
    const zombies = zombieChildren()
    const orphans = zombies.filter((pid) => earlier.includes(pid))
    earlier = zombies
    if (orphans.length === 0) return
    waitpid ??= loadWaitPid()
    if (waitpid) return orphans.forEach((pid) => waitpid!(pid, null, WNOHANG))
    clearInterval(timer)
    warn({
      code: 'NO_INIT',
      message: 'muster is the first process here, and cannot reap orphans without the optional package koffi.',
      suggestions: ['Start the container with an init, as `docker run --init` does.'],
    })
  }, POLL_MS).unref()
}

function zombieChildren(): number[] {
  try {
    const pids = readdirSync('/proc').map(Number).filter(Number.isInteger)
    return pids.filter((pid) => {
      const status = statusOf(pid)
      return status?.isZombie && status.parent === process.pid
    })
  } catch {
    // Out of descriptors, for now.
    return []
  }
}

function loadWaitPid(): WaitPid | undefined {
  try {
    const koffi = createRequire(import.meta.url)('koffi') as {load(path: null): {func(prototype: string): WaitPid}}
    return koffi.load(null).func('int waitpid(int, void *, int)')
  } catch {
    return undefined
  }
}
