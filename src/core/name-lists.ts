// Which members a list of names, ranges and patterns means. A member that really bears an entry is meant by it alone.
import {MusterError} from './errors.js'
import {checkLimit} from './limits.js'
import {expandRange, isRange} from './name-ranges.js'
import {checkName} from './names.js'

/** Legal in a name, but far more likely to come from a shell, Ansible, JSON, YAML or a spreadsheet. */
const FOREIGN_SYNTAX = /[[\]{};"'`‘’“”|*?]|^\$|:$|^---$/

/** Names are not paths, so unlike in a glob `*` also crosses `/`, and nothing else is special. */
export function matches(pattern: string, name: string): boolean {
  const [head = '', ...middle] = pattern.split('*')
  const tail = middle.pop()
  if (tail === undefined) return name === head
  let at = head.length
  for (const piece of middle) {
    const found = name.indexOf(piece, at)
    if (found < 0) return false
    at = found + piece.length
  }
  return name.startsWith(head) && name.endsWith(tail) && at <= name.length - tail.length
}

/** Whether an entry means the same whoever the members are. */
export function isPlainName(entry: string): boolean {
  return !FOREIGN_SYNTAX.test(entry)
}

/** Checks all that can be told of an entry without knowing the members, and returns it. */
export function checkEntry(entry: string): string {
  // A name has no comma, so only then is a range sure to be one.
  for (const name of isRange(entry) && entry.includes(',') ? expandRange(entry) : [entry]) checkName('name', name)
  return entry
}

/**
 * The names that a list means, each once. A name or range gives its names whether or not they are `known`, and a
 * pattern gives the known names that match it.
 */
export function chooseNames(entries: readonly string[], known: ReadonlySet<string>): string[] {
  return resolve(entries, known, (name, entry) => {
    if (!isPlainName(name.replaceAll('*', 'x')))
      throw notAName(entry, 'names, ranges like web[01-12], or patterns like web-*')
    return name.includes('*') ? [...known].filter((member) => matches(name, member)) : [name]
  })
}

/** Like `chooseNames`, but it takes no pattern: one could never tell who is missing. */
export function expectedNames(entries: readonly string[], known: ReadonlySet<string>): string[] {
  return resolve(entries, known, (name, entry) => {
    if (!isPlainName(name)) throw notAName(entry, 'names, or ranges like web[01-12,20]')
    return [name]
  })
}

function resolve(
  entries: readonly string[],
  known: ReadonlySet<string>,
  meaningOfUnknown: (name: string, entry: string) => string[],
): string[] {
  const names = new Set<string>()
  for (const entry of new Set(entries)) {
    for (const name of known.has(entry) ? [entry] : expandRange(entry)) {
      for (const meant of known.has(name) ? [name] : meaningOfUnknown(name, entry)) names.add(checkName('name', meant))
    }
    checkLimit('members', names.size, 'The number of names', 'Check that this is the right list.')
  }
  return [...names]
}

function notAName(entry: string, choices: string): MusterError {
  return new MusterError('BAD_NAME', `${entry} looks like another tool's syntax, and no member has that name.`, [
    `Write ${choices}, without quotes, separated by commas or one on each line.`,
  ])
}
