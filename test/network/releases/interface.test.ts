// A program written against the last release finds all that it used.
import {expect, test} from 'vitest'

import {mixedCluster, RELEASES} from '../../support/last-release.js'
import {freePort} from '../../support/metrics.js'

/** `factsOf` lists, as lines of text, what a release offers. */
async function expectKept(factsOf, atLeast) {
  const old = await factsOf(RELEASES.old, 'old')
  const today = new Set(await factsOf(RELEASES.new, 'new'))
  expect(old.length).toBeGreaterThanOrEqual(atLeast)
  expect(old.filter((fact) => !today.has(fact))).toEqual([])
}

test('the functions and classes of the library', () =>
  expectKept(async ({library}) => {
    const exports = Object.entries(await import(library))
    return exports.flatMap(([name, value]) => [
      `${name} is a ${typeof value}`,
      ...Object.getOwnPropertyNames(value.prototype ?? {})
        .filter((method) => method !== 'constructor')
        .map((method) => `${name} has ${method}`),
    ])
  }, 14))

test('the names of its types', () =>
  expectKept(({read}) => {
    const lists = [...read('src/index.ts').matchAll(/^export (?:type )?\{([^}]*)\}/gm)]
    return lists.flatMap(([, list]) => list.match(/\w+(?=\s*(,|$))/g))
  }, 40))

test('commands, arguments and flags', () =>
  expectKept(({read}) => {
    const commands = Object.values(JSON.parse(read('oclif.manifest.json')).commands)
    return commands.flatMap(({id, args, flags}) => [
      id,
      ...Object.keys(args).map((name, index) => `${id} has ${name} as argument ${index}`),
      ...Object.values(flags).flatMap(({name, type, char, multiple, allowNo, options = []}) =>
        [type, char, multiple && 'multiple', allowNo && 'negatable', ...options]
          .filter(Boolean)
          .map((trait) => `${id} --${name} ${trait}`),
      ),
    ])
  }, 500))

/** Each field's path and type. One that is null says only that it is there. */
function fieldsOf(value, path) {
  if (value === null) return [path]
  if (typeof value !== 'object') return [path, `${path}: ${typeof value}`]
  const inner = Object.entries(value).flatMap(([key, field]) =>
    fieldsOf(field, Array.isArray(value) ? `${path}[]` : `${path}.${key}`),
  )
  return [path, ...inner]
}

// test/cli/snapshots.test.ts holds each release to its snapshot.
test('the JSON fields and exit statuses of every command', () =>
  expectKept(({read}) => {
    const sections = read('test/cli/snapshots/json.txt').replaceAll(': SIZE', ': 0').split(/^\$ /m).slice(1)
    return sections.flatMap((section) => {
      const [command] = section.split('\n')
      const documents = section.match(/^(\{.*\}|[{[]\n[^]*?\n[}\]])$/gm) ?? []
      return [
        `${command} ${/^\[exit \d+\]$/m.exec(section)}`,
        ...documents.flatMap((document) => fieldsOf(JSON.parse(document), `${command} `)),
      ]
    })
  }, 1000))

test('the names and types of metrics', () =>
  expectKept(async (_, release) => {
    const cluster = mixedCluster()[release]
    const ports = []
    for (const command of ['broker', 'subscribe news']) {
      ports.push(await freePort())
      await cluster.member([...command.split(' '), '--metrics', `${ports.at(-1)}`], {env: {MUSTER_INTERFACE: 'lo'}})
    }
    const published = await cluster.run(['publish', 'news', 'hello', '--wait', '20s'], {env: {MUSTER_INTERFACE: 'lo'}})
    expect(published.code, published.stderr).toBe(0)
    const pages = await Promise.all(ports.map(async (port) => (await fetch(`http://127.0.0.1:${port}/metrics`)).text()))
    return pages.flatMap((page, index) => page.match(/^# TYPE muster_.*/gm).map((line) => `${index} ${line}`))
  }, 50))
