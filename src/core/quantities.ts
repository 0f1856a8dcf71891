// Durations and shares as people write them, in flags, config files and topic attributes alike.
import ms from 'ms'

/** Milliseconds, or undefined if the text is no duration. */
export function parseDuration(text: string): number | undefined {
  // `ms` takes a bare number for milliseconds, where a user may well mean seconds.
  return /^[\d.]+ ?[a-z]+$/i.test(text) || text === '0' ? ms(text as ms.StringValue) : undefined
}

export type Share = {readonly percent: number} | {readonly count: number}

/** `90%` or `3`, or undefined if the text is neither. */
export function parseShare(text: string, {allowZero = false} = {}): Share | undefined {
  const [, digits, percentSign] = /^(\d+(?:\.\d+)?)(%?)$/.exec(text) ?? []
  const value = Number(digits)
  if (value === 0 && !allowZero) return undefined
  if (percentSign) return value <= 100 ? {percent: value} : undefined
  return Number.isSafeInteger(value) ? {count: value} : undefined
}
