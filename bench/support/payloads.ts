import {createHash, randomBytes} from 'node:crypto'
import {appendFileSync, createReadStream, writeFileSync} from 'node:fs'
import {pipeline} from 'node:stream/promises'

export const MIB = 2 ** 20

export interface Payload {
  readonly path: string
  readonly bytes: number
  readonly sha256: string
}

function write(path: string, blocks: number, block: (index: number) => Buffer): Payload {
  const hash = createHash('sha256')
  let bytes = 0
  writeFileSync(path, '')
  for (let index = 0; index < blocks; index++) {
    const data = block(index)
    appendFileSync(path, data)
    hash.update(data)
    bytes += data.length
  }
  return {path, bytes, sha256: hash.digest('hex')}
}

export function randomFile(path: string, mebibytes: number): Payload {
  return write(path, mebibytes, () => randomBytes(MIB))
}

/** Lines of 100 bytes and an LF, all different. `count` is a multiple of 1,000. */
export function messageFile(path: string, count: number): Payload {
  return write(path, count / 1000, () =>
    Buffer.from(
      randomBytes(75_000)
        .toString('base64')
        .replace(/.{100}/g, '$&\n'),
    ),
  )
}

export async function verify(copies: readonly string[], original: Payload): Promise<void> {
  for (const path of copies) {
    const hash = createHash('sha256')
    await pipeline(createReadStream(path, {highWaterMark: MIB}), hash)
    if (hash.digest('hex') !== original.sha256) throw new Error(`${path} differs from what was sent.`)
  }
}
