import type {Socket} from 'node:dgram'

import {LIMITS} from '../../core/limits.js'
import {BoundedMap} from '../../core/util/bounded-map.js'

/** Linux holds a datagram this long for a neighbour that does not answer ARP, charged to the socket that sent it. */
const ARP_TIMEOUT_MS = 3000
const HEARD_LATELY_MS = 1000
/** A quarter of Linux's default send buffer, so that two periods together fill at most half of it. */
const SILENT_BYTES_PER_PERIOD = 52 * 1024
const MAX_SPARE_SOCKETS = 16
const MAX_QUEUED_BYTES = 4 * 1024 * 1024

/** At least what the kernel charges a socket for a datagram. */
function chargeFor(packet: Buffer): number {
  return 768 + 2 * packet.length
}

/**
 * Sends one interface's control datagrams, so that those for dead hosts never hold up the rest. Hosts that have not
 * been heard lately share a small part of the main socket's buffer. What exceeds it leaves by spare sockets.
 */
export class ControlSender {
  private readonly heardAtMs = new BoundedMap<string, number>(LIMITS.members)
  private readonly spares: Socket[] = []
  private silentBytes = 0
  private periodEndsAtMs = -Infinity

  constructor(
    readonly main: Socket,
    /** Gives a bound socket on which answers are read too, or undefined if none can be had. */
    private readonly openSpare: () => Socket | undefined,
    private readonly sent: (error: Error | null) => void,
  ) {}

  heard(now: number, host: string): void {
    this.heardAtMs.set(host, now)
  }

  /** For a destination that needs no ARP, or has just spoken. False if there was no room for the datagram. */
  sendDirect(packet: Buffer, host: string, port: number): boolean {
    if (this.main.getSendQueueSize() > MAX_QUEUED_BYTES) return false
    this.main.send(packet, port, host, this.sent)
    return true
  }

  /** False if there was no room for the datagram. */
  send(now: number, packet: Buffer, host: string, port: number): boolean {
    const isHeard = now - (this.heardAtMs.get(host) ?? -Infinity) < HEARD_LATELY_MS
    if (isHeard || this.takeSilentShare(now, packet)) return this.sendDirect(packet, host, port)
    for (let index = 0; index < MAX_SPARE_SOCKETS; index++) {
      const spare = this.spares[index] ?? this.openSpare()
      if (!spare) return false
      this.spares[index] = spare
      if (spare.getSendQueueSize() > 0) continue
      spare.send(packet, port, host, this.sent)
      // One that finds the buffer full waits for seconds, so a copy takes the next socket.
      if (spare.getSendQueueSize() === 0) return true
    }
    return false
  }

  /** The main socket belongs to the caller. */
  close(): void {
    for (const spare of this.spares.splice(0)) spare.close()
  }

  private takeSilentShare(now: number, packet: Buffer): boolean {
    if (now >= this.periodEndsAtMs) {
      this.periodEndsAtMs = now + ARP_TIMEOUT_MS
      this.silentBytes = 0
    }
    if (this.silentBytes + chargeFor(packet) > SILENT_BYTES_PER_PERIOD) return false
    this.silentBytes += chargeFor(packet)
    return true
  }
}
