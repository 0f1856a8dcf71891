const CSI = '\u001B['
// The alternate screen, no cursor, and no wrapping, so that a line measured too short cannot push the others down.
const ENTER = `${CSI}?1049h${CSI}?25l${CSI}?7l`
const LEAVE = `${CSI}?7h${CSI}?25h${CSI}?1049l`
const BEGIN_UPDATE = `${CSI}?2026h`
const END_UPDATE = `${CSI}?2026l`

/**
 * Takes whole frames and repaints only the rows that changed. Ink's own painter clears the terminal, scrollback
 * and all, for every frame that fills the window, which flickers.
 */
export class Screen {
  private shown: readonly string[] = []

  constructor(private readonly terminal: NodeJS.WriteStream) {
    terminal.write(ENTER)
    terminal.prependListener('resize', this.forget)
    process.on('exit', this.restore)
  }

  get columns(): number {
    return this.terminal.columns || 80
  }

  get rows(): number {
    return this.terminal.rows || 24
  }

  paint(lines: readonly string[]): void {
    const changes = lines
      .map((line, row) => (line === this.shown[row] ? '' : `${CSI}${row + 1}H${CSI}2K${line}`))
      .join('')
    this.shown = lines
    if (changes) this.terminal.write(BEGIN_UPDATE + changes + END_UPDATE)
  }

  readonly restore = (): void => {
    process.off('exit', this.restore)
    this.terminal.off('resize', this.forget).write(LEAVE)
  }

  private readonly forget = (): void => void (this.shown = [])
}
