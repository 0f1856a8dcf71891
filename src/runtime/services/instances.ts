// Tells which run of a service is up, for a service that muster did not start.
import {execFile} from 'node:child_process'
import {readFile, stat} from 'node:fs/promises'
import {promisify} from 'node:util'

import type {ServiceRun} from '../../core/hosts/api.js'

const LARGEST_PID_FILE_BYTES = 4096
/** In /proc/PID/stat, counted from the field after the command's name. */
const [STATE_FIELD, START_TIME_FIELD] = [0, 19]
const NOT_RUNNING: Readonly<Record<string, string>> = {Z: 'has ended', X: 'has ended', T: 'is stopped'}

export interface InstanceSource {
  /** A file that changes at each start. */
  readonly changesWith: string
  /** Rejects with the reason why it cannot tell. */
  identify(signal: AbortSignal): Promise<ServiceRun>
}

/** The instance is the pid and its start time, since pids are used again. */
export function pidFile(path: string): InstanceSource {
  let last = {written: '', instance: ''}
  return {
    changesWith: path,
    async identify(signal) {
      const file = await stat(path)
      const isSmall = file.isFile() && file.size <= LARGEST_PID_FILE_BYTES
      // PostgreSQL's, for one, has more lines after the pid.
      const [, pid] =
        /^\s*([1-9]\d*)(?:\s|$)/.exec(isSmall ? await readFile(path, {encoding: 'utf8', signal}) : '') ?? []
      if (!pid) return {down: `${path} holds no pid`}
      const line = await readFile(`/proc/${pid}/stat`, {encoding: 'utf8', signal}).catch(() => undefined)
      if (!line) return {down: `process ${pid} of ${path} is not running`}
      const fields = line.slice(line.lastIndexOf(')') + 2).split(' ')
      const trouble = NOT_RUNNING[fields[STATE_FIELD]!]
      if (trouble) return {down: `process ${pid} of ${path} ${trouble}`}
      const found = {written: `${pid} ${file.mtimeMs}`, instance: `${pid} ${fields[START_TIME_FIELD]}`}
      if (found.written === last.written && found.instance !== last.instance) {
        return {down: `${path} is stale: another process now has pid ${pid}`}
      }
      last = found
      return {instance: found.instance}
    },
  }
}

export function systemdUnit(unit: string): InstanceSource {
  const properties = '--property=LoadState,ActiveState,SubState,InvocationID,NRestarts'
  return {
    // systemd keeps this link for the journal. It is only a hint: without it, restarts are seen at the next check.
    changesWith: `/run/systemd/units/invocation:${unit.includes('.') ? unit : `${unit}.service`}`,
    async identify(signal) {
      const options = {signal, killSignal: 'SIGKILL'} as const
      const {stdout} = await promisify(execFile)('systemctl', ['show', properties, '--', unit], options)
      return parseUnit(unit, stdout)
    },
  }
}

/** Reads what `systemctl show` prints: one KEY=VALUE on each line, in any order. */
export function parseUnit(unit: string, text: string): ServiceRun {
  const shown = new Map([...text.matchAll(/^(\w+)=(.*)$/gm)].map(([, key, value]) => [key, value]))
  const [load, active, instance] = ['LoadState', 'ActiveState', 'InvocationID'].map((key) => shown.get(key))
  if (load === 'not-found') return {down: `systemd has no unit ${unit}`}
  const isUp = active === 'active' || active === 'reloading' || active === 'refreshing'
  if (!isUp || !instance) return {down: `${unit} is ${active ?? 'unknown'} (${shown.get('SubState') ?? 'unknown'})`}
  return {instance, restarts: Number(shown.get('NRestarts')) || 0}
}
