import {existsSync} from 'node:fs'
import {homedir} from 'node:os'
import {join} from 'node:path'

import {xdgConfig, xdgState} from 'xdg-basedir'

export function userConfigPath(file: string): string {
  return join(xdgConfig ?? homedir(), 'muster', file)
}

/** The user's file, else the system's. */
export function findConfigFile(file: string): string | undefined {
  return [userConfigPath(file), join('/etc/muster', file)].find((path) => existsSync(path))
}

export function defaultStateDir(): string {
  return join(xdgState ?? homedir(), 'muster')
}
