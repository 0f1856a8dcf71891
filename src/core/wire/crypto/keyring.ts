import {createHash, createSecretKey, hkdfSync, type KeyObject} from 'node:crypto'

export const WIRE_VERSION = 1
export const KEY_BYTES = 32

export interface ClusterKey {
  /** Eight hex digits that name the key without revealing it. */
  readonly fingerprint: string
  readonly secret: KeyObject
}

function shortHash(label: string, data: Uint8Array | string): string {
  return createHash('sha256').update(`muster ${label}\0`).update(data).digest('hex').slice(0, 8)
}

/** The keys of one cluster: the first sends, all are accepted. */
export class Keyring {
  /** Eight hex digits that keep clusters on one port apart. */
  readonly clusterId: string
  private keys: readonly ClusterKey[] = []

  constructor(
    private readonly cluster: string,
    secrets: readonly Uint8Array[],
  ) {
    this.clusterId = shortHash('cluster', cluster)
    this.replace(secrets)
  }

  /** A key that stays keeps its identity, so that its channels carry on. */
  replace(secrets: readonly Uint8Array[]): void {
    this.keys = secrets.map((secret) => {
      const fingerprint = shortHash('fingerprint', secret)
      return this.find(fingerprint) ?? {fingerprint, secret: createSecretKey(secret)}
    })
  }

  get sending(): ClusterKey {
    const [first] = this.keys
    if (!first) throw new Error('A keyring needs a key')
    return first
  }

  get accepted(): readonly ClusterKey[] {
    return this.keys
  }

  find(fingerprint: string): ClusterKey | undefined {
    return this.keys.find((key) => key.fingerprint === fingerprint)
  }

  fingerprints(): string[] {
    return this.keys.map((key) => key.fingerprint)
  }

  /** A key for one use, which the cluster's whole name goes into. */
  derive(
    key: ClusterKey,
    use: 'datagram' | 'stream' | 'block' | 'block header',
    salt: Uint8Array = new Uint8Array(),
  ): Buffer {
    return Buffer.from(hkdfSync('sha256', key.secret, salt, `muster ${use}\0${this.cluster}`, KEY_BYTES))
  }
}
