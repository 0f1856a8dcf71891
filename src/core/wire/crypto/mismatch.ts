// A mismatch notice: 0 | cluster id 4 | wire version 1 | fingerprint of the sending key 4. It cannot be sealed, since
// the two ends share no key, so it only ever explains a silence. It is smaller than any datagram that it answers.
import type {Failure} from '../../errors.js'
import {CLUSTER_AT, FINGERPRINT_AT} from './envelope.js'
import {type Keyring, WIRE_VERSION} from './keyring.js'

const NOTICE_BYTES = 10
const VERSION_AT = 5

/** What the other end speaks. */
export interface Dialect {
  readonly version: number
  readonly fingerprint: string
}

export function encodeNotice(keyring: Keyring): Buffer {
  const notice = Buffer.alloc(NOTICE_BYTES)
  notice.write(keyring.clusterId, CLUSTER_AT, 'hex')
  notice[VERSION_AT] = WIRE_VERSION
  notice.write(keyring.sending.fingerprint, VERSION_AT + 1, 'hex')
  return notice
}

export function decodeNotice(keyring: Keyring, packet: Buffer): Dialect | undefined {
  if (packet.length !== NOTICE_BYTES || packet[0] !== 0) return undefined
  if (packet.toString('hex', CLUSTER_AT, FINGERPRINT_AT) !== keyring.clusterId) return undefined
  return {version: packet.readUInt8(VERSION_AT), fingerprint: packet.toString('hex', VERSION_AT + 1)}
}

export function describeMismatch(keyring: Keyring, who: string, theirs: Dialect): Failure {
  if (theirs.version !== WIRE_VERSION) {
    return {
      code: 'WRONG_VERSION',
      message: `Wrong wire version: ${who} speaks version ${theirs.version}, and this muster speaks ${WIRE_VERSION}.`,
      suggestions: ['Install the same release of muster on both hosts.'],
    }
  }
  return {
    code: 'WRONG_KEY',
    message: `Wrong key: ${who} sends with key ${theirs.fingerprint}, and this process with ${keyring.sending.fingerprint}.`,
    suggestions: ['Give both the same key file (--key-file), and send running members SIGHUP to reread it.'],
  }
}
