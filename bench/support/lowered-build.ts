import {cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'

import {ROOT} from './lab.js'

/** Copies the built program into `folder`, with other values for some limits and constants. Returns its `bin/run.js`. */
export function loweredBuild(folder: string, values: Readonly<Record<string, number>>): string {
  for (const part of ['bin', 'dist', 'package.json', 'oclif.manifest.json']) {
    cpSync(join(ROOT, part), join(folder, part), {recursive: true})
  }
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'))
  const chunks = readdirSync(join(folder, 'dist/chunks')).map((name) => join(folder, 'dist/chunks', name))
  for (const [name, value] of Object.entries(values)) {
    // The bundler numbers constants that share a name.
    const definition = new RegExp(`^(var ${name}\\d* = |  ${name}: )[\\de]+(?=[,;]$)`, 'gm')
    const holders = chunks.filter((chunk) => readFileSync(chunk, 'utf8').search(definition) >= 0)
    if (holders.length === 0) throw new Error(`The build has no limit or constant called ${name}.`)
    for (const chunk of holders) {
      writeFileSync(
        chunk,
        readFileSync(chunk, 'utf8').replace(definition, (_, start) => `${start}${value}`),
      )
    }
  }
  return join(folder, 'bin/run.js')
}
