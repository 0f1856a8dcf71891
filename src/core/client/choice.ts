import {chooseNames, expectedNames} from '../name-lists.js'

/** Which hosts a command is about. With nothing given, all. */
export interface Choice {
  /** Names, patterns and ranges. */
  readonly to?: readonly string[]
  /** All must match. */
  readonly tags?: Readonly<Record<string, string>>
  readonly except?: readonly string[]
  /** Names and ranges that should be there, as far as the rest chooses them. */
  readonly expect?: readonly string[]
}

export interface Candidate {
  readonly name: string
  readonly tags: Readonly<Record<string, string>>
}

export interface Chosen<Host> {
  readonly hosts: readonly Host[]
  /** The names that nobody bears. Their tags cannot be known, so `tags` rules out none that `to` names. */
  readonly unknown: readonly string[]
}

export function choose<Host extends Candidate>(all: readonly Host[], choice: Choice): Chosen<Host> {
  const {to, tags = {}, except = [], expect = []} = choice
  const known = new Set(all.map(({name}) => name))
  const hasTags = (host: Candidate): boolean => Object.entries(tags).every(([key, value]) => host.tags[key] === value)
  const expected = expectedNames(expect, known).filter((name) => hasTags({name, tags: {}}))
  const candidates = new Set([...known, ...expected])
  const named = new Set(to ? chooseNames(to, candidates) : candidates)
  for (const name of chooseNames(except, new Set([...known, ...named]))) named.delete(name)
  return {
    hosts: all.filter((host) => named.has(host.name) && hasTags(host)),
    unknown: [...named].filter((name) => !known.has(name)),
  }
}
