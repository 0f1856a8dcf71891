import {Counter, Gauge, Registry} from 'prom-client'

export type Sample = readonly [labels: Record<string, string>, value: number | boolean]

/** The metrics of one scrape. */
export class Page {
  readonly registry = new Registry()

  gauge(name: string, help: string, samples: readonly Sample[]): void {
    this.add(Gauge, `muster_${name}`, help, samples)
  }

  counter(name: string, help: string, samples: readonly Sample[]): void {
    this.add(Counter, `muster_${name}_total`, help, samples)
  }

  private add(Kind: typeof Gauge | typeof Counter, name: string, help: string, samples: readonly Sample[]): void {
    if (!samples[0]) return
    const metric = new Kind({name, help, labelNames: Object.keys(samples[0][0]), registers: [this.registry]})
    for (const [labels, value] of samples) metric.inc(labels, Number(value))
  }
}
