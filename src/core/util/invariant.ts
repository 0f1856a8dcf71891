/** For what only a bug can make false. Bad input is never that: count it and carry on. A throw stops the run. */
export function invariant(holds: unknown, statement: string): asserts holds {
  if (!holds) throw new Error(`Invariant broken: ${statement}`)
}
