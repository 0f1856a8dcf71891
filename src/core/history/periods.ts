/** A stretch of time. Which clock it goes by is its user's matter. */
export interface Period {
  readonly fromMs: number
  readonly toMs: number
}

/** What is left of `periods` once `covered` is taken out, in the same order. */
export function uncovered(periods: readonly Period[], covered: readonly Period[]): Period[] {
  return covered.reduce<Period[]>(
    (left, cover) =>
      left
        .flatMap(({fromMs, toMs}) => [
          {fromMs, toMs: Math.min(toMs, cover.fromMs)},
          {fromMs: Math.max(fromMs, cover.toMs), toMs},
        ])
        .filter(({fromMs, toMs}) => fromMs < toMs),
    [...periods],
  )
}
