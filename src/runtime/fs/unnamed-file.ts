import {randomBytes} from 'node:crypto'
import {type FileHandle, open, unlink} from 'node:fs/promises'
import {tmpdir} from 'node:os'
import {join} from 'node:path'

/**
 * A file with this content, open at its start, that ends with its last descriptor. Shared memory comes first: it keeps
 * the content off the disk, and is there when the disk is full or read-only.
 */
export function openUnnamedFile(content: Uint8Array): Promise<FileHandle> {
  return openIn('/dev/shm', content).catch(() => openIn(tmpdir(), content))
}

async function openIn(folder: string, content: Uint8Array): Promise<FileHandle> {
  const path = join(folder, `.muster-input-${randomBytes(8).toString('hex')}`)
  const file = await open(path, 'wx+', 0o600)
  try {
    await unlink(path)
    // A write at a given position leaves the file's own position at the start.
    for (let at = 0; at < content.length;) at += (await file.write(content, at, content.length - at, at)).bytesWritten
    return file
  } catch (error) {
    await file.close()
    throw error
  }
}
