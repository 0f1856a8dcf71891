import bytes from 'bytes'

export function formatBytes(count: number): string {
  // The package counts in powers of 1,024, but names its units as if in powers of 1,000.
  return bytes.format(count, {decimalPlaces: 1, unitSeparator: ' '})!.replace(/([KMGTP])B$/, '$1iB')
}
