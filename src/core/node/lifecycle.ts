import type {MusterError} from '../errors.js'

/** What one run of a member hands to the next after an injected restart. */
export interface InjectedRestart {
  readonly downMs: number
  readonly holdProclaimMs: number
}

/** What a member may ask of whoever runs it. Each takes effect after the input at hand. */
export interface Lifecycle {
  /** The run is over: it has said goodbye, or cannot go on (a twin, superseded, refused). */
  exit(error?: MusterError): void
  /** Closes every socket without a goodbye, then starts a new instance on the same port. */
  restart(injectedRestart: InjectedRestart): void
  /** As `restart`, but at once and for a real cause: the cluster cannot follow this run to its new address. */
  startOver(): void
  crash(): void
  /** Freezes the whole process, as SIGSTOP would. */
  pause(forMs: number): void
}

/** A role's share in a clean goodbye. `done` may be called at once. */
export interface Leaver {
  leave(now: number, done: (now: number) => void): void
}
