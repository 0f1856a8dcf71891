import {styleText} from 'node:util'

import {printable} from '../text.js'
import {cut, textWidth} from '../width.js'

export type Style = Extract<Parameters<typeof styleText>[0], string>

export interface Span {
  readonly text: string
  readonly styles: readonly Style[]
}

export type Line = readonly Span[]

export interface Size {
  readonly width: number
  readonly height: number
}

/** All text enters a frame here, so none can move the cursor. */
export function span(text: string | number, ...styles: (Style | false | undefined)[]): Span {
  return {text: printable(String(text)), styles: styles.filter((style) => typeof style === 'string')}
}

export function widthOf(line: Line): number {
  return line.reduce((sum, {text}) => sum + textWidth(text), 0)
}

/** Exactly `width` cells: padded, or cut with an ellipsis. An infinite width leaves the line as it is. */
export function fit(line: Line, width: number, align: 'left' | 'right' = 'left'): Line {
  if (width <= 0) return []
  const spare = width - widthOf(line)
  if (spare === 0 || spare === Infinity) return line
  if (spare > 0) return align === 'left' ? [...line, span(' '.repeat(spare))] : [span(' '.repeat(spare)), ...line]
  const kept: Span[] = []
  for (const part of line) {
    const room = width - 1 - widthOf(kept)
    if (textWidth(part.text) > room) return fit([...kept, {...part, text: `${cut(part.text, room)}…`}], width)
    kept.push(part)
  }
  return kept
}

/** `right` is left out when both do not fit. */
export function spread(left: Line, right: Line, width: number): Line {
  const room = width - widthOf(right)
  return widthOf(left) < room ? [...fit(left, room), ...right] : fit(left, width)
}

export function fill(lines: readonly Line[], {width, height}: Size): Line[] {
  return Array.from({length: Math.max(0, height)}, (_, row) => fit(lines[row] ?? [], width))
}

export function beside(left: readonly Line[], right: readonly Line[]): Line[] {
  return left.map((line, row) => [...line, span(' │ ', 'dim'), ...(right[row] ?? [])])
}

export function restyle(line: Line, ...styles: Style[]): Line {
  return [{text: line.map(({text}) => text).join(''), styles}]
}

export function rule(title: Line, note: string, width: number): Line {
  const end = span(note && ` ${note} ─`, 'dim')
  const start = [span('─ ', 'dim'), ...title, span(' ')]
  if (width === Infinity) return title
  return fit([...start, span('─'.repeat(Math.max(0, width - widthOf([...start, end]))), 'dim'), end], width)
}

export function toText(line: Line, colour: boolean): string {
  const paint = ({text, styles}: Span): string =>
    colour ? styles.reduce((inner, style) => styleText(style, inner, {validateStream: false}), text) : text
  return line.map(paint).join('').trimEnd()
}
