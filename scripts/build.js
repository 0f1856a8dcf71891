// Bundled, because a short command spends most of its life loading modules. Each command loads only its own chunks.
import {readdirSync, rmSync} from 'node:fs'
import {join} from 'node:path'
import {fileURLToPath} from 'node:url'

import {build} from 'esbuild'

const root = fileURLToPath(new URL('..', import.meta.url))
const commands = readdirSync(join(root, 'src/commands'), {recursive: true})
  .filter((path) => path.endsWith('.ts') && !path.startsWith('support'))
  .map((path) => join('src/commands', path))

rmSync(join(root, 'dist'), {recursive: true, force: true})
await build({
  absWorkingDir: root,
  entryPoints: ['src/index.ts', {in: 'src/commands/support/main.ts', out: 'main'}, ...commands],
  outbase: 'src',
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node20',
})
