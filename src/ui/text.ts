import {styleText} from 'node:util'

import type {Failure} from '../core/errors.js'

// Controls, line separators, and the marks that reorder text.
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu
const SHORT_ESCAPES: Record<string, string> = {'\n': '\\n', '\r': '\\r', '\t': '\\t'}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

/** Somebody else's text on one line, unable to move a terminal's cursor. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => SHORT_ESCAPES[character] ?? unicodeEscape(character))
}

/** JSON that is as harmless on a terminal: `JSON.stringify` alone lets DEL and the C1 controls through. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).replace(UNPRINTABLE, (found) =>
    found === '\n' ? found : unicodeEscape(found),
  )
}

export type Tone = 'good' | 'warning' | 'bad' | 'quiet' | 'strong'
const STYLES = {good: 'green', warning: 'yellow', bad: 'red', quiet: 'dim', strong: 'bold'} as const

export function wantsColour(stream: {readonly isTTY?: boolean}): boolean {
  return Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== 'dumb'
}

export function paint(text: string, tone: Tone | undefined, colour: boolean): string {
  return colour && tone ? styleText(STYLES[tone], text, {validateStream: false}) : text
}

export function formatFailure(kind: 'error' | 'warning', {message, suggestions}: Failure, colour: boolean): string {
  const label = paint(`${kind}:`, kind === 'error' ? 'bad' : 'warning', colour)
  return [`${label} ${printable(message)}`, ...suggestions.map((remedy) => `  → ${printable(remedy)}`)].join('\n')
}

/** Two units at most: `85ms`, `4.2s`, `3m12s`, `5h07m`, `2d03h`. */
export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)}ms`
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`
  const seconds = Math.round(ms / 1000)
  const pair = (count: number, per: number, large: string, small: string): string =>
    `${Math.floor(count / per)}${large}${String(Math.floor(count % per)).padStart(2, '0')}${small}`
  if (seconds < 3600) return pair(seconds, 60, 'm', 's')
  return seconds < 86_400 ? pair(seconds / 60, 60, 'h', 'm') : pair(seconds / 3600, 24, 'd', 'h')
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}
