import type {Timers} from '../../node/timers.js'
import type {Relay, TopicStats} from '../api.js'

const PERIOD_MS = 1000

/** Turns the relay's running totals into each topic's throughput over the last second. */
export class TrafficMeter {
  private readings = new Map<string, {readonly bytes: number; readonly bytesPerSecond: number}>()

  constructor(
    private readonly timers: Timers,
    startMs: number,
    private readonly openTopics: {all(): readonly {readonly topic: string}[]},
    private readonly relay: Relay,
  ) {
    this.measureAfter(startMs)
  }

  read(topic: string): TopicStats & {readonly bytesPerSecond: number} {
    return {...this.relay.stats(topic), bytesPerSecond: this.readings.get(topic)?.bytesPerSecond ?? 0}
  }

  private measureAfter(sinceMs: number): void {
    this.timers.at(sinceMs + PERIOD_MS, (now) => {
      this.readings = new Map(
        this.openTopics.all().map(({topic}) => {
          const {bytes} = this.relay.stats(topic)
          const fresh = Math.max(0, bytes - (this.readings.get(topic)?.bytes ?? bytes))
          return [topic, {bytes, bytesPerSecond: Math.round((1000 * fresh) / (now - sinceMs))}]
        }),
      )
      this.measureAfter(now)
    })
  }
}
