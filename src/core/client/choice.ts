import {chooseNames, expectedNames} from '../name-lists.js'

/** Which hosts a command is about. With nothing given, all. */
export interface Choice {
  /** Names, patterns and ranges. */
  readonly to?: readonly string[]
  /** All must match. */
  readonly tags?: Readonly<Record<string, string>>
  readonly except?: readonly string[]
  /** Names and ranges that must be there. They are chosen whatever `to` and `tags` say. */
  readonly expect?: readonly string[]
  /** The same as a standing setting, which lists the whole fleet: they count only as far as the rest chooses them. */
  readonly expectIfChosen?: readonly string[]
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
  const {to, tags = {}, except = [], expect = [], expectIfChosen = []} = choice
  const known = new Set(all.map(({name}) => name))
  const hasTags = (host: Candidate): boolean => Object.entries(tags).every(([key, value]) => host.tags[key] === value)
  const standing = expectedNames(expectIfChosen, known).filter((name) => hasTags({name, tags: {}}))
  const candidates = new Set([...known, ...standing])
  const named = new Set(to ? chooseNames(to, candidates) : candidates)
  for (const host of all) if (!hasTags(host)) named.delete(host.name)
  for (const name of expectedNames(expect, known)) named.add(name)
  for (const name of chooseNames(except, new Set([...known, ...named]))) named.delete(name)
  return {hosts: all.filter(({name}) => named.has(name)), unknown: [...named].filter((name) => !known.has(name))}
}
