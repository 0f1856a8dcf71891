import {mkdir, stat} from 'node:fs/promises'
import {dirname} from 'node:path'

/** `mkdir -p`. Node's own spins for ever where a parent exists yet refuses with ENOENT, as /proc does. */
export async function makeFolder(path: string, mode?: number): Promise<void> {
  const make = (): Promise<void> =>
    mkdir(path, {mode}).catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST' || !(await stat(path)).isDirectory()) throw error
    })
  try {
    await make()
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || dirname(path) === path) throw error
    await makeFolder(dirname(path), mode)
    await make()
  }
}
