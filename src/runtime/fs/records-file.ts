import {join} from 'node:path'

import {record, type SharedRecord} from '../../core/wire/messages/hosts.js'
import {readStoredFolder, slug, type StoredFormat, writeStoredFile} from './stored-file.js'

/** Release 0.1.0 refuses any `*.json` in the state folder that it does not know, but enters no subfolder. */
const SUBFOLDER = 'records'

const RECORDS: StoredFormat<SharedRecord> = {
  format: 'muster-records',
  version: 1,
  list: 'records',
  item: record,
  largestBytes: 256 * 1024 * 1024,
  ifRemoved: 'Any running host then sends its copy; with none, the inventory starts empty.',
}

export function readRecords(stateFolder: string): Promise<SharedRecord[]> {
  return readStoredFolder(join(stateFolder, SUBFOLDER), RECORDS)
}

export function writeRecords(stateFolder: string, member: string, records: readonly SharedRecord[]): Promise<void> {
  return writeStoredFile(join(stateFolder, SUBFOLDER, `${slug(member)}.json`), RECORDS, records)
}
