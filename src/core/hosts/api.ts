export type {HostMeta, ServiceReport, ServiceState} from '../wire/messages/host-fields.js'
export type {Inventory} from './inventory.js'

export interface CheckResult {
  /** As the Monitoring Plugins have them: exit 0, 1, 2 and 3. */
  readonly status: 'ok' | 'warning' | 'critical' | 'unknown'
  readonly output: string
}

/** Which run of a service is up, or why none is. */
export type ServiceRun = {readonly instance: string; readonly restarts?: number} | {readonly down: string}

/** How one service is looked at. Each call must end with `done`, within the service's timeout, and never at once. */
export interface ServiceProbe {
  check?(done: (now: number, result: CheckResult) => void): void
  /** `restarts` is a supervisor's own count, where there is one, which shows restarts that came between two looks. */
  identify?(done: (now: number, run: ServiceRun) => void): void
}

export interface ServiceSpec {
  readonly name: string
  readonly intervalMs: number
  /** How many checks in a row must fail. */
  readonly failures: number
  readonly probe: ServiceProbe
}
