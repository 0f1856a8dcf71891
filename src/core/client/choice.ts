import {chooseNames} from '../name-lists.js'

/** Which hosts a command is about. With nothing given, all. */
export interface Choice {
  /** Names, patterns and ranges. */
  readonly to?: readonly string[]
  /** All must match. */
  readonly tags?: Readonly<Record<string, string>>
  readonly except?: readonly string[]
}

export interface Candidate {
  readonly name: string
  readonly tags: Readonly<Record<string, string>>
}

export interface Chosen<Host> {
  readonly hosts: readonly Host[]
  /** The names in `to` that nobody bears. Their tags cannot be known, so `tags` rules none of them out. */
  readonly unknown: readonly string[]
}

export function choose<Host extends Candidate>(
  all: readonly Host[],
  {to, tags = {}, except = []}: Choice,
): Chosen<Host> {
  const known = new Set(all.map(({name}) => name))
  const named = new Set(to ? chooseNames(to, known) : known)
  for (const name of chooseNames(except, new Set([...known, ...named]))) named.delete(name)
  const hasTags = (host: Host): boolean => Object.entries(tags).every(([key, value]) => host.tags[key] === value)
  return {
    hosts: all.filter((host) => named.has(host.name) && hasTags(host)),
    unknown: [...named].filter((name) => !known.has(name)),
  }
}
