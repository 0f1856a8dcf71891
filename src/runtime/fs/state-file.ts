import {createHash} from 'node:crypto'
import {existsSync} from 'node:fs'
import {readdir, readFile, stat} from 'node:fs/promises'
import {basename, dirname, join, resolve} from 'node:path'

import * as v from 'valibot'

import {MusterError} from '../../core/errors.js'
import {LIMITS} from '../../core/limits.js'
import {faultIn} from '../../core/topics/broker/settings.js'
import {type Setting, setting} from '../../core/wire/messages/topic-admin.js'
import {isNewerSetting} from '../../core/wire/older-peers.js'
import {removeAbandonedDrafts, writeAtomically} from './atomic-write.js'

const FORMAT = 'muster-broker-state'
const VERSION = 1
/** Two brokers that were each at the limit may have merged since. */
const LARGEST_FILE_BYTES = 4 * LIMITS.brokerStateBytes

/** Release 0.1.0 reads every `*.json` in the state folder and refuses what it does not know, but enters no subfolder. */
const NEWER_SETTINGS = 'settings'

const header = v.object({format: v.literal(FORMAT), version: v.pipe(v.number(), v.integer(), v.minValue(1))})
const body = v.object({settings: v.array(setting)})

/** Readable, and safe as one part of a path whatever the name holds. */
function slug(name: string): string {
  const hash = createHash('sha256').update(name).digest('hex').slice(0, 8)
  return `${name.replaceAll(/[^\w-]/g, '_').slice(0, 64)}-${hash}`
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
  return [...(await readFilesIn(folder)), ...(await readFilesIn(join(folder, NEWER_SETTINGS)))]
}

async function readFilesIn(folder: string): Promise<Setting[]> {
  const files = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return []
    throw unreadable(folder, error)
  })
  await removeAbandonedDrafts(folder)
  const paths = files.filter((file) => file.endsWith('.json')).map((file) => join(folder, file))
  return (await Promise.all(paths.map(readStateFile))).flat()
}

export async function readStateFile(path: string): Promise<Setting[]> {
  const corrupt = (why: string): MusterError =>
    new MusterError('STATE_CORRUPT', `The state file ${path} is corrupt: ${why}`, [
      'Restore it, or move it away. A running broker then sends its copy; with none, attributes and bans start empty.',
    ])
  let document: unknown
  try {
    const found = await stat(path)
    if (!found.isFile() || found.size > LARGEST_FILE_BYTES) throw corrupt('it is too large, or not a plain file.')
    document = JSON.parse(await readFile(path, 'utf8'))
  } catch (error) {
    if (error instanceof MusterError) throw error
    throw error instanceof SyntaxError ? corrupt('it is not JSON.') : unreadable(path, error)
  }
  if (!v.is(header, document)) throw corrupt('it has no format and version.')
  if (document.version > VERSION) {
    const message = `The state file ${path} is of version ${document.version}, newer than this muster's ${VERSION}.`
    throw new MusterError('STATE_TOO_NEW', message, ['Run the newer muster again, or choose another --state-dir.'])
  }
  const parsed = v.safeParse(body, document, {abortEarly: true})
  if (!parsed.success) throw corrupt(`${v.getDotPath(parsed.issues[0])} is not valid.`)
  const fault = parsed.output.settings.map(faultIn).find(Boolean)
  if (fault) throw corrupt(fault)
  return parsed.output.settings
}

/** Attributes that came after release 0.1.0 go in a file of the same name in a subfolder. */
export async function writeStateFile(path: string, settings: readonly Setting[]): Promise<void> {
  const newer = settings.filter(isNewerSetting)
  const older = settings.filter((it) => !isNewerSetting(it))
  const newerPath = join(dirname(path), NEWER_SETTINGS, basename(path))
  if (newer.length > 0 || existsSync(newerPath)) await writeSettings(newerPath, newer)
  await writeSettings(path, older)
}

async function writeSettings(path: string, settings: readonly Setting[]): Promise<void> {
  const lines = settings.map((it) => JSON.stringify(it)).join(',\n')
  try {
    await writeAtomically(path, `{"format":"${FORMAT}","version":${VERSION},"settings":[\n${lines}\n]}\n`)
  } catch (error) {
    const message = `Cannot write the state file ${path}, so it keeps its old content: ${(error as Error).message}.`
    throw new MusterError('STATE_NOT_SAVED', message, ['Free some space there, or choose another --state-dir.'])
  }
}

function unreadable(path: string, error: unknown): MusterError {
  return new MusterError('STATE_UNREADABLE', `Cannot read the state at ${path}: ${(error as Error).message}.`, [
    'Check its owner and mode, or choose another --state-dir.',
  ])
}
