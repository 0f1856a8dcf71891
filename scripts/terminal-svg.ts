// Draws what `tmux capture-pane -e` gives as an SVG.
const CELL = {width: 8.4, height: 18}
const PADDING = 14
const BACKGROUND = '#16181d'
const FOREGROUND = '#d7dae0'
const COLOURS = ['#000', '#f2777a', '#8fd18f', '#f0c674', '#7aa6da', '#d6a2e8', '#70c9d4', FOREGROUND]

const PLAIN = {colour: FOREGROUND, bold: false, dim: false, inverse: false}
const EFFECTS = {
  0: PLAIN,
  1: {bold: true},
  2: {dim: true},
  7: {inverse: true},
  22: {bold: false, dim: false},
  27: {inverse: false},
  39: {colour: FOREGROUND},
  ...Object.fromEntries(COLOURS.map((colour, index) => [30 + index, {colour}])),
}

const escape = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;')
const xOf = (column) => Number((PADDING + column * CELL.width).toFixed(1))

function drawRun(text, column, row, {colour, bold, dim, inverse}) {
  const top = PADDING + row * CELL.height
  const width = (length) => (length * CELL.width).toFixed(1)
  const paint = `fill="${inverse ? BACKGROUND : colour}"${bold ? ' font-weight="bold"' : ''}${dim ? ' opacity=".55"' : ''}`
  const box = `<rect x="${xOf(column)}" y="${top}" width="${width(text.length)}" height="${CELL.height}" fill="${colour}"/>`
  // Each word is placed and stretched by itself, so that the columns hold in any monospace font.
  const words = [...text.matchAll(/\S+/g)].map(
    ({0: word, index}) =>
      `<text x="${xOf(column + index)}" y="${top + 14}" textLength="${width(word.length)}" ${paint}>${escape(word)}</text>`,
  )
  return (inverse ? box : '') + words.join('')
}

export function terminalSvg(capture, columns, rows) {
  let pen = PLAIN
  const lines = capture.split('\n').map((line, row) => {
    let column = 0
    let drawn = ''
    for (const piece of `[m${line}`.split('\u001B')) {
      const [, codes, text] = /^\[([\d;]*)m(.*)$/.exec(piece)
      for (const code of codes.split(';')) pen = {...pen, ...EFFECTS[code]}
      drawn += drawRun(text, column, row, pen)
      column += text.length
    }
    return drawn
  })
  const [width, height] = [xOf(columns) + PADDING, rows * CELL.height + 2 * PADDING]
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13.95">`,
    `<rect width="100%" height="100%" rx="8" fill="${BACKGROUND}"/>`,
    ...lines.filter(Boolean),
    '</svg>\n',
  ].join('\n')
}
