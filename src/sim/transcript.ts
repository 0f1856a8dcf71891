import type {Message} from '../core/wire/message.js'

export interface TranscriptEntry {
  readonly atMs: number
  readonly from: string
  /** A process's name, a group's address, or the address of nobody. */
  readonly to: string
  readonly via: 'udp' | 'multicast' | 'tcp'
  readonly message: Message
}

export interface TranscriptFormat {
  /** Message names to keep; all by default. */
  readonly only?: readonly string[]
  readonly detail?: (message: Message) => string | undefined
}

/** Everything sent since recording began, lost or not. */
export class Transcript {
  readonly entries: TranscriptEntry[] = []

  constructor(private readonly startMs: number) {}

  named(...names: string[]): TranscriptEntry[] {
    return this.entries.filter(({message}) => names.includes(message.type.name))
  }

  format({only, detail}: TranscriptFormat = {}): string {
    const lines = (only ? this.named(...only) : this.entries).map(({atMs, from, to, via, message}) => {
      const time = (atMs - this.startMs).toFixed(1).padStart(8)
      return `${time} ms  ${from} → ${to} (${via})  ${message.type.name} ${detail?.(message) ?? ''}`.trimEnd()
    })
    return `${lines.join('\n')}\n`
  }
}
