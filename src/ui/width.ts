import stringWidth from 'string-width'

// Measuring is the costly part of a table or a frame, and nearly all text is ASCII or muster's own narrow symbols.
const NARROW = /^[ -~·×…›←-↓↻─-▐▲●○✓✗]*$/

/** In terminal cells. */
export function textWidth(text: string): number {
  return NARROW.test(text) ? text.length : stringWidth(text)
}

/** The longest start of `text` that fits `width` cells and splits no character. */
export function cut(text: string, width: number): string {
  if (NARROW.test(text)) return text.slice(0, width)
  let kept = ''
  for (const {segment} of new Intl.Segmenter().segment(text)) {
    if (textWidth(kept + segment) > width) break
    kept += segment
  }
  return kept
}
