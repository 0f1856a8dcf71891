// The last release, built from git history, and clusters that mix its real processes with today's.
import {execFileSync, spawnSync} from 'node:child_process'
import {existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync} from 'node:fs'
import {join} from 'node:path'
import {fileURLToPath} from 'node:url'

import {newCluster} from './cluster.js'

/** Move this on after each release. */
const LAST_RELEASE_COMMIT = 'efb90a96b7f8e71e1efd1f81b78c338c15096ebc'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const PARTS = ['bin', 'src', 'scripts', 'test/cli/snapshots', 'package.json', 'tsconfig.json', 'oclif.manifest.json']

/**
 * The folder lies inside the project, so that the build finds today's node_modules and needs no network. A package that
 * only the last release uses, as it does xdg-basedir, therefore stays among the dev dependencies.
 */
function buildLastRelease() {
  const folder = join(ROOT, '.cache', `release-${LAST_RELEASE_COMMIT}`)
  if (existsSync(folder)) return folder
  const archive = spawnSync('git', ['archive', LAST_RELEASE_COMMIT, ...PARTS], {cwd: ROOT, maxBuffer: 2 ** 28})
  if (archive.status !== 0) {
    throw new Error(
      `The last release, commit ${LAST_RELEASE_COMMIT}, cannot be read from git: ${archive.error ?? archive.stderr}\n` +
        'These tests need a clone with its history. In a shallow one, run `git fetch --unshallow`.',
    )
  }
  mkdirSync(join(ROOT, '.cache'), {recursive: true})
  const draft = mkdtempSync(`${folder}.`)
  try {
    execFileSync('tar', ['-x', '-C', draft], {input: archive.stdout})
    execFileSync(process.execPath, ['scripts/build.js'], {cwd: draft})
    renameSync(draft, folder)
  } catch (error) {
    // Test files run side by side, and another may have finished first.
    if (!existsSync(folder)) throw error
  } finally {
    rmSync(draft, {recursive: true, force: true})
  }
  return folder
}

function releaseIn(root) {
  const read = (path) => readFileSync(join(root, path), 'utf8')
  const {version} = JSON.parse(read('package.json'))
  return {root, read, version, bin: join(root, 'bin/run.js'), library: join(root, 'dist/index.js')}
}

export const RELEASES = {old: releaseIn(buildLastRelease()), new: releaseIn(ROOT)}

/** A `newCluster()` whose `old` and `new` each have `start`, `run` and `member` for that release. */
export function mixedCluster() {
  const cluster = newCluster()
  const commandsOf = ({bin}) => ({
    start: (args, options) => cluster.start(args, {...options, bin}),
    run: (args, options) => cluster.run(args, {...options, bin}),
    member: (args, options) => cluster.member(args, {...options, bin}),
  })
  return {...cluster, old: commandsOf(RELEASES.old), new: commandsOf(RELEASES.new)}
}
