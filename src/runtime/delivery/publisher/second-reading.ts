import {createCipheriv, createSecretKey, randomBytes} from 'node:crypto'

/**
 * Proves that the chunks that were sent are the file as it was at one moment. Its times cannot: a write through mmap
 * need not change them. So each chunk is read once more, from the last to the first, while the first reading goes on.
 * At the moment when the two cross, every chunk has one reading behind it and one ahead; if all pairs agree, that
 * moment's content is what was sent.
 */
export class SecondReading {
  private readonly key = createSecretKey(randomBytes(16))
  /** The fingerprints of the first reading, less those of the second. */
  private balance = 0n
  private stopped = false
  private readonly finished: Promise<Error | void>

  constructor(
    chunks: number,
    private readonly readChunk: (index: number) => Promise<Uint8Array>,
  ) {
    this.finished = this.readBackwards(chunks).catch((error: Error) => error)
  }

  noteSent(index: number, chunk: Uint8Array): void {
    this.balance += this.fingerprint(index, chunk)
  }

  /** To be asked once every chunk has been sent. */
  async agrees(): Promise<boolean> {
    const error = await this.finished
    if (error) throw error
    return this.balance === 0n
  }

  stop(): void {
    this.stopped = true
  }

  private async readBackwards(chunks: number): Promise<void> {
    for (let index = chunks - 1; index >= 0 && !this.stopped; index--) {
      const chunk = await this.readChunk(index)
      this.balance -= this.fingerprint(index, chunk)
    }
  }

  /** GMAC is several times faster than SHA-256, and under a random key it is as sure to show a change. */
  private fingerprint(index: number, chunk: Uint8Array): bigint {
    const nonce = Buffer.alloc(12)
    nonce.writeUIntBE(index, 0, 6)
    const gmac = createCipheriv('aes-128-gcm', this.key, nonce).setAAD(chunk)
    gmac.final()
    return BigInt(`0x${gmac.getAuthTag().toString('hex')}`)
  }
}
