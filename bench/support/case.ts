import type {Lab} from './lab.js'

export interface Series {
  readonly label: string
  readonly unit: string
  readonly samples: readonly number[]
}

export type Bound = {readonly atMost: number} | {readonly atLeast: number} | {readonly below: number}

export interface Target {
  readonly label: string
  readonly value: number
  readonly unit: string
  readonly bound: Bound
}

export interface Findings {
  readonly series: Series[]
  readonly targets: Target[]
}

export interface Case {
  readonly title: string
  /** What is measured and how, for the manual. */
  readonly method: string
  /** Lab hosts; 0 for a loopback alone. */
  readonly hosts: number
  /** The Debian package of each program that the case runs. */
  readonly needs?: Readonly<Record<string, string>>
  /** Samples of each series, unless --runs says otherwise. */
  readonly runs: number
  /** So long that it runs only when it is named. */
  readonly onRequest?: boolean
  /** Throws when something was not delivered as it should have been. */
  run(lab: Lab, report: Report): Promise<void>
}

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2
}

export function isMet({value, bound}: Target): boolean {
  if ('below' in bound) return value < bound.below
  return 'atMost' in bound ? value <= bound.atMost : value >= bound.atLeast
}

export class Report implements Findings {
  readonly series: Series[] = []
  readonly targets: Target[] = []

  constructor(
    readonly runs: number,
    /** muster runs without its peers, so a target that compares it with one is left out. */
    readonly solo: boolean,
  ) {}

  /** Takes `runs` samples, one after the other. */
  async repeat<Sample>(take: (run: number) => Promise<Sample>): Promise<Sample[]> {
    const samples: Sample[] = []
    for (let run = 0; run < this.runs; run++) samples.push(await take(run))
    return samples
  }

  /** Records a row of samples and returns their median. */
  record(label: string, unit: string, samples: readonly number[]): number {
    if (samples.length === 0 || !samples.every(Number.isFinite)) throw new Error(`${label} has no usable samples.`)
    this.series.push({label, unit, samples})
    return median(samples)
  }

  /** The unit of a ratio is ×. */
  target(label: string, value: number, unit: string, bound: Bound): void {
    this.targets.push({label, value, unit, bound})
  }
}
