import {createHash} from 'node:crypto'
import {constants, type Stats} from 'node:fs'
import {type FileHandle, open} from 'node:fs/promises'
import {basename} from 'node:path'

import type {FileRead, FileReader, FileSource} from '../../../core/delivery/file-source.js'
import {MusterError} from '../../../core/errors.js'
import type {Host} from '../../host.js'

const CHUNK_BYTES = 256 * 1024
const ANYBODY_MAY_EXECUTE = 0o111

/** A file to publish. It stays open, so that a second reading gets the same bytes even if the path is replaced. */
export class OutgoingFile {
  private constructor(
    private readonly path: string,
    private readonly handle: FileHandle,
    private readonly stats: Stats,
  ) {}

  static async open(path: string): Promise<OutgoingFile> {
    // Without O_NONBLOCK, opening a named pipe would wait for its writer.
    const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: Error) => {
      throw unreadable(path, error)
    })
    const stats = await handle.stat()
    if (stats.isFile()) return new OutgoingFile(path, handle, stats)
    await handle.close()
    throw new MusterError('NOT_A_FILE', `${path} is not a regular file.`, [
      stats.isDirectory() ? 'Pack the folder into one file first, with tar.' : 'Save its contents to a file first.',
    ])
  }

  source(host: Pick<Host, 'act'>): FileSource {
    return {
      name: basename(this.path),
      bytes: this.stats.size,
      executable: (this.stats.mode & ANYBODY_MAY_EXECUTE) !== 0,
      open: (): FileReader => {
        const reads = this.reads()
        return {
          read: (_now, done) =>
            void reads
              .next()
              .then(
                ({value}) => value as FileRead,
                (error: Error) => unreadable(this.path, error),
              )
              .then((result) => host.act((now) => done(now, result))),
          close() {},
        }
      },
    }
  }

  close(): Promise<void> {
    return this.handle.close()
  }

  private async *reads(): AsyncGenerator<FileRead> {
    const {size, mtimeMs} = this.stats
    const hash = createHash('sha256')
    let position = 0
    for (;;) {
      // Asking for a byte past the end shows a file that is longer than it claimed, as those in /proc are.
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - position + 1))
      const {bytesRead} = await this.handle.read(buffer, 0, buffer.length, position)
      position += bytesRead
      if (bytesRead === 0 || position > size) break
      const chunk = buffer.subarray(0, bytesRead)
      hash.update(chunk)
      yield {chunk}
    }
    const unchanged = position === size && (await this.handle.stat()).mtimeMs === mtimeMs
    yield unchanged
      ? {sha256: hash.digest('hex')}
      : new MusterError('FILE_CHANGED', `${this.path} changed while it was being sent.`, [
          'Publish it again once it is complete, or publish a copy.',
        ])
  }
}

function unreadable(path: string, cause: Error): MusterError {
  return new MusterError(
    'FILE_UNREADABLE',
    `Cannot read ${path}: ${cause.message}.`,
    ['Check the path and its permissions.'],
    {cause},
  )
}
