// Who may read a file: its owner, its group, its mode and its ACL. Node cannot see an ACL, so `ls` and `cp` do.
import {spawn} from 'node:child_process'
import {once} from 'node:events'
import type {Stats} from 'node:fs'
import type {FileHandle} from 'node:fs/promises'
import {text} from 'node:stream/consumers'

const OWNER_READ = 0o400
const GROUP_READ = 0o040
const OTHERS_READ = 0o004
const TOOL_TIMEOUT_MS = 10_000
/** The draft as a tool sees it. By its path, anybody who may write the folder could swap it for a link. */
const DRAFT = '/dev/fd/3'

export interface OldFile {
  readonly path: string
  readonly stats: Stats
}

/** Gives a draft the access of the file that it is to replace, and `mode`. Throws if that changes who may read it. */
export async function inheritAccess(draft: FileHandle, old: OldFile, mode: number): Promise<void> {
  const {uid, gid} = old.stats
  // Only root may give a file away, but a member of a group may give it to that group.
  await draft.chown(uid, gid).catch(() => draft.chown(-1, gid).catch(() => {}))
  const [stats, hasAcl] = await Promise.all([draft.stat(), eitherHasAcl(draft, old.path)])

  const groupIsLikeOthers = !hasAcl && ((mode >> 3) & 0o7) === (mode & 0o7)
  if (stats.gid !== gid && !groupIsLikeOthers) {
    throw new Error(`cannot keep the group ${gid} of ${old.path}; add the subscriber's user to that group`)
  }
  if (stats.uid !== uid && (await locksOwnerOut(uid, stats.gid, mode, hasAcl))) {
    throw new Error(
      `cannot keep the owner ${uid} of ${old.path}, who needs that to read it; subscribe as that user or as root`,
    )
  }
  if (hasAcl) {
    // This also takes away an ACL that the draft got from its folder and that the old file lacks.
    await draft.chmod(0o600)
    await tool(draft, 'cp', '--attributes-only', '--preserve=mode', '--', old.path, DRAFT).catch(({message}: Error) => {
      throw new Error(`cannot keep the ACL of ${old.path}: ${message}`)
    })
  }
  await draft.chmod(mode)
}

async function eitherHasAcl(draft: FileHandle, path: string): Promise<boolean> {
  const listing = await tool(draft, 'ls', '-dlnqL', '--', path, DRAFT).catch((error: NodeJS.ErrnoException) => {
    // An image that has no `ls` has no `setfacl` either.
    if (error.code === 'ENOENT') return ''
    throw new Error(`cannot tell whether ${path} has an ACL: ${error.message}`)
  })
  return /^\S{10}\+/m.test(listing)
}

async function locksOwnerOut(uid: number, gid: number, mode: number, hasAcl: boolean): Promise<boolean> {
  if (uid === 0 || !(mode & OWNER_READ)) return false
  // The ACL may say anything of the former owner.
  if (hasAcl) return true
  if (mode & GROUP_READ && mode & OTHERS_READ) return false
  const groups = await tool(undefined, 'id', '-G', String(uid)).catch(() => '')
  return !(mode & (groups.split(/\s/).includes(String(gid)) ? GROUP_READ : OTHERS_READ))
}

/** Resolves with what it printed, and rejects with its complaint. */
async function tool(draft: FileHandle | undefined, name: string, ...args: string[]): Promise<string> {
  const child = spawn(name, args, {
    stdio: ['ignore', 'pipe', 'pipe', draft?.fd ?? 'ignore'],
    env: {PATH: `/usr/bin:/bin:${process.env.PATH ?? '/usr/local/bin'}`},
  })
  await once(child, 'spawn')
  const timer = setTimeout(() => child.kill('SIGKILL'), TOOL_TIMEOUT_MS)
  const [stdout, stderr] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'exit')])
  clearTimeout(timer)
  if (child.exitCode === 0) return stdout
  throw new Error(stderr.split('\n')[0] || `${name} did not finish`)
}
