import type {Failure} from '../errors.js'
import type {TcpProbeResult} from '../io.js'
import type {Address} from '../wire/address.js'
import type {HostInfo} from '../wire/messages/doctor.js'

/** The doctor's own host, or a member that was examined. */
export interface Participant {
  readonly name: string
  readonly address: Address
  /** The ring has given it up. */
  readonly failed: boolean
  /** It has found that it is behind NAT, and that its packets come from here. */
  readonly seenFrom?: Address
  /** Missing if it could not be asked over TCP. */
  hostInfo?: HostInfo
  /** What its kernel told the doctor. */
  knock?: TcpProbeResult
  /** Its stream refused the doctor's key. */
  rejected?: boolean
  /** From the fastest echo. */
  echo?: {readonly rttMs: number; readonly clockOffsetMs: number}
}

export const PATH_KINDS = ['multicast', 'udp', 'tcp'] as const
export type PathKind = (typeof PATH_KINDS)[number]

/** One direction between two parties. A transport that is left out could not be tested. */
export interface Path extends Partial<Record<PathKind, boolean>> {
  readonly from: Participant
  readonly to: Participant
  /** Small probes, sent and heard. */
  readonly sent: number
  readonly heard: number
  /** The size that the sender uses, and the largest tried that came through whole; 0 if none did. */
  readonly mtu?: {readonly wanted: number; readonly passed: number}
}

export interface Evidence {
  readonly doctor: Participant
  readonly members: readonly Participant[]
  readonly paths: readonly Path[]
  /** The names in the views of those that were asked for theirs. */
  readonly views: ReadonlyMap<string, ReadonlySet<string>>
  /** The subscribers in views that list no broker. */
  readonly brokerless: ReadonlySet<string>
  /** Signs of another key or wire version. */
  readonly mismatches: readonly Failure[]
  readonly wantedBufferBytes: number
}

export interface Finding extends Failure {
  /** With an `error` something fails; with a `warning` muster works around it, or may fail later. */
  readonly severity: 'error' | 'warning'
  /** The members concerned. */
  readonly members: readonly string[]
}

export {listNames} from '../util/words.js'

export function finding(
  severity: Finding['severity'],
  code: string,
  participants: readonly {readonly name: string}[],
  message: string,
  ...suggestions: string[]
): Finding {
  const members = participants.map(({name}) => name).filter((name) => name !== THIS_HOST)
  return {code, severity, message, suggestions, members: [...new Set(members)].sort()}
}

/** No member can have this name, since it holds a space. */
export const THIS_HOST = 'this host'

export function answers({hostInfo, echo}: Participant): boolean {
  return hostInfo !== undefined || echo !== undefined
}
