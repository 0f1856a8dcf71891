import {stat} from 'node:fs/promises'

import {readKeys} from './fs/key-file.js'
import type {RunningMember} from './member.js'

const POLL_MS = 1000

/**
 * Calls `reload` when the key file's keys, or what is wrong with it, have changed. It compares contents, since
 * notifications and times miss a swapped mount or link, and the end of a passing fault.
 */
export function followKeyFile(member: RunningMember, reload: () => Promise<void>): void {
  const {keyFile} = member.run.host.setup
  let last: string | undefined
  let timer: NodeJS.Timeout | undefined
  let isClosed = false
  const look = async (): Promise<void> => {
    // A pipe can be read only once.
    if ((await stat(keyFile).catch(() => undefined))?.isFile() === false) return
    const found = await readKeys(keyFile, () => {}).then(
      (keys) => keys.map((key) => key.toString('hex')).join(),
      (error: Error) => error.message,
    )
    if (isClosed) return
    // The file may have changed between the member's start and the first look.
    if (last === undefined) await member.reloadKeys().catch(() => {})
    else if (found !== last) await reload()
    last = found
    timer = setTimeout(() => void look(), POLL_MS).unref()
  }
  void look()
  void member.closed
    .catch(() => {})
    .then(() => {
      isClosed = true
      clearTimeout(timer)
    })
}
