/** Two units at most: `85ms`, `4.2s`, `3m12s`, `5h07m`, `2d03h`. */
export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)}ms`
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`
  const seconds = Math.round(ms / 1000)
  const pair = (count: number, per: number, large: string, small: string): string =>
    `${Math.floor(count / per)}${large}${String(Math.floor(count % per)).padStart(2, '0')}${small}`
  if (seconds < 3600) return pair(seconds, 60, 'm', 's')
  return seconds < 86_400 ? pair(seconds / 60, 60, 'h', 'm') : pair(seconds / 3600, 24, 'd', 'h')
}

const UNITS = Object.entries({d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000})

/** For a length that the user gave, which is never rounded: `90s`, `10m`, `1500ms`. */
export function formatExactly(ms: number): string {
  const [unit, size] = UNITS.find(([, each]) => ms >= each && ms % each === 0) ?? ['ms', 1]
  return `${ms / size}${unit}`
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

const NAMES_SHOWN = 4

export function listNames(participants: readonly {readonly name: string}[]): string {
  const names = [...new Set(participants.map(({name}) => name))]
  if (names.length > NAMES_SHOWN + 1)
    return `${names.slice(0, NAMES_SHOWN).join(', ')} and ${names.length - NAMES_SHOWN} more`
  return names.length > 1 ? `${names.slice(0, -1).join(', ')} and ${names.at(-1)}` : names.join('')
}
