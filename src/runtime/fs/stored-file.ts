// The versioned JSON files under --state-dir. Each member writes a file of its own, and reads all in the folder.
import {createHash} from 'node:crypto'
import {readdir, readFile, stat} from 'node:fs/promises'
import {join} from 'node:path'

import * as v from 'valibot'

import {MusterError} from '../../core/errors.js'
import {removeAbandonedDrafts, writeAtomically} from './atomic-write.js'

/** A file that holds one list, under the key `list`. */
export interface StoredFormat<Item> {
  readonly format: string
  readonly version: number
  readonly list: string
  readonly item: v.GenericSchema<unknown, Item>
  readonly largestBytes: number
  /** What follows if a corrupt file is moved away. */
  readonly ifRemoved: string
  faultIn?(item: Item): string | undefined
}

/** Readable, and safe as one part of a path whatever the name holds. */
export function slug(name: string): string {
  const hash = createHash('sha256').update(name).digest('hex').slice(0, 8)
  return `${name.replaceAll(/[^\w-]/g, '_').slice(0, 64)}-${hash}`
}

export async function readStoredFolder<Item>(folder: string, format: StoredFormat<Item>): Promise<Item[]> {
  const files = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return []
    throw unreadable(folder, error)
  })
  await removeAbandonedDrafts(folder)
  const paths = files.filter((file) => file.endsWith('.json')).map((file) => join(folder, file))
  return (await Promise.all(paths.map((path) => readStoredFile(path, format)))).flat()
}

export async function readStoredFile<Item>(path: string, format: StoredFormat<Item>): Promise<Item[]> {
  const corrupt = (why: string): MusterError =>
    new MusterError('STATE_CORRUPT', `The state file ${path} is corrupt: ${why}`, [
      `Restore it, or move it away. ${format.ifRemoved}`,
    ])
  let document: unknown
  try {
    const found = await stat(path)
    if (!found.isFile() || found.size > format.largestBytes) throw corrupt('it is too large, or not a plain file.')
    document = JSON.parse(await readFile(path, 'utf8'))
  } catch (error) {
    if (error instanceof MusterError) throw error
    throw error instanceof SyntaxError ? corrupt('it is not JSON.') : unreadable(path, error)
  }
  const header = v.object({format: v.literal(format.format), version: v.pipe(v.number(), v.integer(), v.minValue(1))})
  if (!v.is(header, document)) throw corrupt('it has no format and version.')
  if (document.version > format.version) {
    const message = `The state file ${path} is of version ${document.version}, newer than this muster's ${format.version}.`
    throw new MusterError('STATE_TOO_NEW', message, ['Run the newer muster again, or choose another --state-dir.'])
  }
  const parsed = v.safeParse(v.object({[format.list]: v.array(format.item)}), document, {abortEarly: true})
  if (!parsed.success) throw corrupt(`${v.getDotPath(parsed.issues[0])} is not valid.`)
  const items = parsed.output[format.list]!
  const fault = items.map((item) => format.faultIn?.(item)).find(Boolean)
  if (fault) throw corrupt(fault)
  return items
}

export async function writeStoredFile<Item>(
  path: string,
  {format, version, list}: StoredFormat<Item>,
  items: readonly Item[],
): Promise<void> {
  const lines = items.map((item) => JSON.stringify(item)).join(',\n')
  try {
    await writeAtomically(path, `{"format":"${format}","version":${version},"${list}":[\n${lines}\n]}\n`)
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
