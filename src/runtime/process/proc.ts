import {readFileSync} from 'node:fs'

export interface ProcessStatus {
  readonly isZombie: boolean
  readonly parent: number
  readonly group: number
  readonly hasTerminal: boolean
}

/** From /proc, so undefined where there is none, or no such process. */
export function statusOf(pid: number | 'self'): ProcessStatus | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1')
    // The command's name comes before these, in parentheses, and may hold anything.
    const [state, parent, group, , terminal] = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
    return {isZombie: state === 'Z', parent: Number(parent), group: Number(group), hasTerminal: terminal !== '0'}
  } catch {
    return undefined
  }
}
