import {execFile} from 'node:child_process'

import type {Failure} from '../../core/errors.js'

const NOTIFY_TIMEOUT_MS = 5000
const PINGS_PER_WATCHDOG = 3

/**
 * Tells systemd that this process is ready and alive, if systemd asks for that. Node has no Unix datagram sockets, so
 * `systemd-notify` speaks for it, and the unit needs `NotifyAccess=all`.
 */
export class SystemdNotifier {
  private readonly socket = process.env.NOTIFY_SOCKET
  private readonly watchdogMs = Number(process.env.WATCHDOG_USEC) / 1000
  private hasWarned = false

  constructor(private readonly warn: (warning: Failure) => void) {
    // Handlers and checks must not speak for muster.
    for (const name of ['NOTIFY_SOCKET', 'WATCHDOG_USEC', 'WATCHDOG_PID']) delete process.env[name]
  }

  /** The pings come from the event loop, so they stop when the heartbeats do. */
  ready(): void {
    this.notify('READY=1')
    if (this.watchdogMs > 0) setInterval(() => this.notify('WATCHDOG=1'), this.watchdogMs / PINGS_PER_WATCHDOG).unref()
  }

  private notify(state: string): void {
    if (!this.socket) return
    const env = {...process.env, NOTIFY_SOCKET: this.socket}
    execFile('systemd-notify', [state], {env, timeout: NOTIFY_TIMEOUT_MS}, (error) => {
      if (!error || this.hasWarned) return
      this.hasWarned = true
      const suggestions = ['The unit needs NotifyAccess=all, and systemd-notify on its PATH.']
      this.warn({code: 'NOT_NOTIFIED', message: `systemd was not told ${state}: ${error.message.trim()}`, suggestions})
    })
  }
}
