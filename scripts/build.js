// A short command spends most of its life finding and compiling modules. So the source is bundled, each command into
// chunks of its own, together with oclif and the small libraries that every command needs.
import {readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {fileURLToPath} from 'node:url'

import {build} from 'esbuild'

/** Large libraries that only some commands load. */
const EXTERNAL = ['ink', 'react', 'prom-client']

const root = fileURLToPath(new URL('..', import.meta.url))
const commands = readdirSync(join(root, 'src/commands'), {recursive: true})
  .filter((path) => path.endsWith('.ts'))
  .map((path) => join('src/commands', path))

rmSync(join(root, 'dist'), {recursive: true, force: true})
const {metafile} = await build({
  absWorkingDir: root,
  entryPoints: [
    'src/index.ts',
    {in: 'src/cli/prelude.ts', out: 'prelude'},
    {in: 'src/cli/main.ts', out: 'main'},
    ...commands,
  ],
  outbase: 'src',
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  // oclif wants typescript only to run commands from their source.
  external: [...EXTERNAL, 'typescript'],
  // oclif is CommonJS, and expects its globals.
  banner: {
    js: "import {createRequire as makeRequire} from 'node:module'; const require = makeRequire(import.meta.url), __dirname = import.meta.dirname;",
  },
  mainFields: ['module', 'main'],
  format: 'esm',
  platform: 'node',
  target: 'node20',
  metafile: true,
})

const bundled = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []),
)
const notices = [...bundled].sort().map((folder) => {
  const licence = readdirSync(join(root, folder)).find((file) => /^licen[cs]e/i.test(file))
  return `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(join(root, folder, licence), 'utf8')}`
})
writeFileSync(join(root, 'dist/THIRD-PARTY-LICENSES.txt'), notices.join('\n\n'))
