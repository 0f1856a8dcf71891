import {createWriteStream, fstatSync, writeFile} from 'node:fs'
import {Writable} from 'node:stream'

import {LIMITS} from '../../core/limits.js'

/**
 * A standard stream that never blocks the event loop. Node writes to files and terminals synchronously, so a full
 * disk queue or Ctrl-S would stop the heartbeats; those go through the thread pool instead. So does a pipe that a
 * child process inherits, since starting the child makes it blocking.
 */
export function nonBlockingStream(name: 'stdout' | 'stderr', {sharedWithChild = false, isLog = false} = {}): Writable {
  const {fd} = process[name]
  const stats = fstatSync(fd)
  if ((stats.isFIFO() || stats.isSocket()) && !sharedWithChild) return process[name]
  return isLog ? logStream(fd) : createWriteStream('', {fd, autoClose: false})
}

/** A stream ends at its first error, but a log must go on once a full disk has room again. */
function logStream(fd: number): Writable {
  return new Writable({
    writev: (chunks, done) =>
      writeFile(fd, Buffer.concat(chunks.map(({chunk}) => chunk as Buffer)), (error) =>
        done(error?.code === 'EPIPE' ? error : undefined),
      ),
  })
}

/** Lines for a reader that may stop reading. Past a limit they are dropped and counted, never waited for. */
export class LineLog {
  private dropped = 0

  constructor(
    readonly stream: Writable,
    private readonly onDropped: (lines: number) => void,
  ) {
    stream.on('drain', () => {
      const {dropped} = this
      this.dropped = 0
      if (dropped > 0) this.onDropped(dropped)
    })
  }

  write(line: string): void {
    if (this.stream.writableLength >= LIMITS.outputQueueBytes) this.dropped++
    else this.stream.write(`${line}\n`)
  }
}
