import {existsSync} from 'node:fs'
import {basename, dirname, join, resolve} from 'node:path'

import {LIMITS} from '../../core/limits.js'
import {faultIn} from '../../core/topics/broker/settings.js'
import {type Setting, setting} from '../../core/wire/messages/topic-admin.js'
import {isNewerSetting} from '../../core/wire/older-peers.js'
import {readStoredFile, readStoredFolder, slug, type StoredFormat, writeStoredFile} from './stored-file.js'

/** Release 0.1.0 reads every `*.json` in the state folder and refuses what it does not know, but enters no subfolder. */
const NEWER_SETTINGS = 'settings'

const BROKER_STATE: StoredFormat<Setting> = {
  format: 'muster-broker-state',
  version: 1,
  list: 'settings',
  item: setting,
  // Two brokers that were each at the limit may have merged since.
  largestBytes: 4 * LIMITS.brokerStateBytes,
  ifRemoved: 'A running broker then sends its copy; with none, attributes and bans start empty.',
  faultIn,
}

export function stateFolder(stateDir: string, cluster: string): string {
  return resolve(stateDir, slug(cluster))
}

/** Each broker writes a file of its own, so that two on one host never overwrite each other. */
export function statePath(folder: string, broker: string): string {
  return join(folder, `${slug(broker)}.json`)
}

/** Reads every broker's file, since a default name, and with it the file, may differ from the last run's. */
export async function readStateFolder(folder: string): Promise<Setting[]> {
  const older = await readStoredFolder(folder, BROKER_STATE)
  return [...older, ...(await readStoredFolder(join(folder, NEWER_SETTINGS), BROKER_STATE))]
}

export function readStateFile(path: string): Promise<Setting[]> {
  return readStoredFile(path, BROKER_STATE)
}

/** Attributes that came after release 0.1.0 go in a file of the same name in a subfolder. */
export async function writeStateFile(path: string, settings: readonly Setting[]): Promise<void> {
  const newer = settings.filter(isNewerSetting)
  const older = settings.filter((it) => !isNewerSetting(it))
  const newerPath = join(dirname(path), NEWER_SETTINGS, basename(path))
  if (newer.length > 0 || existsSync(newerPath)) await writeStoredFile(newerPath, BROKER_STATE, newer)
  await writeStoredFile(path, BROKER_STATE, older)
}
