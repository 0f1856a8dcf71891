import {createHash, randomBytes} from 'node:crypto'
import {constants} from 'node:fs'
import {access, readdir, rm} from 'node:fs/promises'
import {join, resolve} from 'node:path'

import {MusterError} from '../../../core/errors.js'
import {makeFolder} from '../../fs/make-folder.js'

/** The folder that files are received into. */
export class SaveFolder {
  private constructor(readonly path: string) {}

  /** Makes the folder if need be, so that a fault shows at the start and not in the first receipt. */
  static async open(path: string): Promise<SaveFolder> {
    try {
      await makeFolder(path)
      await access(path, constants.W_OK | constants.X_OK)
      return new SaveFolder(resolve(path))
    } catch (cause) {
      const message = `Cannot save files in "${path}": ${(cause as Error).message}.`
      throw new MusterError('SAVE_FOLDER_UNUSABLE', message, ['Name a folder that this user may write to.'], {cause})
    }
  }

  /** The publisher chooses the name, so anything but one plain path component is refused. */
  destination(name: string): string {
    if (/^\.{0,2}$|[/\0]/.test(name)) throw new Error(`${JSON.stringify(name)} is not a plain file name`)
    return join(this.path, name)
  }

  /** A hidden name that says whose it is, since several subscribers may share the folder. */
  draftPath(owner: string): string {
    return join(this.path, `${draftPrefix(owner)}${randomBytes(8).toString('hex')}.part`)
  }

  /** Removes the drafts that a killed run of this subscriber left behind. */
  async sweep(owner: string): Promise<void> {
    const prefix = draftPrefix(owner)
    const drafts = (await readdir(this.path)).filter((name) => name.startsWith(prefix) && name.endsWith('.part'))
    await Promise.all(drafts.map((name) => rm(join(this.path, name), {force: true})))
  }
}

function draftPrefix(owner: string): string {
  return `.muster-${createHash('sha256').update(owner).digest('hex').slice(0, 12)}-`
}
