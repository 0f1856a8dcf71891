import {readFileSync} from 'node:fs'

/** A zombie does not run, and waits only for somebody to reap it. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}
