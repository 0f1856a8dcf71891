// The output format of the Monitoring Plugins guidelines: "SERVICE STATUS - text | 'label'=value[unit];warn;crit;min;max".

export type NagiosStatus = 'ok' | 'warning' | 'critical' | 'unknown'

export interface PerformanceDatum {
  readonly label: string
  readonly value: number
  readonly unit?: 's' | '%' | 'B' | 'c'
  /** Ranges as the guidelines write them: `3:` alerts below 3, and `3` alerts above it. */
  readonly warning?: string
  readonly critical?: string
  readonly min?: number
  readonly max?: number
}

// Older NRPE cuts a line at 1,024 bytes, which would take the performance data with it.
const TEXT_CHARACTERS = 600

/** One line, whatever `text` holds. */
export function nagiosLine(status: NagiosStatus, text: string, data: readonly PerformanceDatum[] = []): string {
  const characters = [...text.replaceAll('|', '¦').replaceAll(/[\p{C}\p{Zl}\p{Zp}]+/gu, ' ')]
  const shown = characters.slice(0, TEXT_CHARACTERS).join('') + (characters.length > TEXT_CHARACTERS ? '...' : '')
  const line = `MUSTER ${status.toUpperCase()} - ${shown}`
  return data.length > 0 ? `${line} | ${data.map(formatDatum).join(' ')}` : line
}

function formatDatum({label, value, unit, warning = '', critical = '', min, max}: PerformanceDatum): string {
  const fields = [`${Number(value.toFixed(6))}${unit ?? ''}`, warning, critical, min ?? '', max ?? '']
  return `${label}=${fields.join(';').replace(/;+$/, '')}`
}
