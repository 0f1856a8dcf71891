import {type NetworkOptions, VirtualNetwork} from './network.js'
import {type Build, type ProcessSpec, SimProcess} from './process.js'

export type WorldOptions = NetworkOptions

/** Simulated hosts on a seeded network, running the same roles as real sockets do. */
export class World extends VirtualNetwork {
  spawn<Role>(spec: ProcessSpec, build: Build<Role>): SimProcess<Role> {
    return new SimProcess(this, spec, build)
  }

  runFor(durationMs: number): void {
    const endMs = this.now + durationMs
    while (this.clock.step(endMs));
  }

  /** Checks after every action, or only every `everyMs` for a costly condition. False if time ran out first. */
  runUntil(condition: () => boolean, withinMs: number, everyMs = 0): boolean {
    const endMs = this.now + withinMs
    while (!condition()) {
      if (everyMs > 0 && this.now < endMs) this.runFor(Math.min(everyMs, endMs - this.now))
      else if (!this.clock.step(endMs)) return false
    }
    return true
  }
}
