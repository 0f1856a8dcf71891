import {existsSync, lstatSync, readdirSync, readlinkSync} from 'node:fs'

interface Descriptor {
  readonly fd: number
  readonly target: string
  /** Of its link in /proc, which shows whether it reads or writes. */
  readonly mode: number
}

let inherited: readonly number[] = []

/**
 * Notes the descriptors above 2 that this process was started with. Node marks them close-on-exec like its own, so
 * they can be told apart only before anything has been opened. Its own are then event descriptors, and pipes of which
 * it holds both ends.
 */
export function noteInheritedDescriptors(): void {
  const open = listDescriptors()
  const isNodes = ({target, mode}: Descriptor): boolean =>
    target.startsWith('anon_inode:') ||
    (target.startsWith('pipe:') && open.some((other) => other.target === target && other.mode !== mode))
  inherited = open.filter((descriptor) => descriptor.fd > 2 && !isNodes(descriptor)).map(({fd}) => fd)
}

export function inheritedDescriptors(): readonly number[] {
  return inherited
}

/** Empty where there is no /proc. */
function listDescriptors(): Descriptor[] {
  const folder = '/proc/self/fd'
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    // The listing's own descriptor is closed by now.
    const link = lstatSync(`${folder}/${name}`, {throwIfNoEntry: false})
    return link ? [{fd: Number(name), target: readlinkSync(`${folder}/${name}`), mode: link.mode}] : []
  })
}
