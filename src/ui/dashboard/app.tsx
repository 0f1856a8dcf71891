import {Writable} from 'node:stream'

import {type Key, render, useApp, useInput} from 'ink'
import {type ReactNode, useEffect, useLayoutEffect, useReducer, useRef} from 'react'

import type {Actions, Feed} from '../../runtime/dashboard/snapshot.js'
import {wantsColour} from '../text.js'
import {drawFrame} from './frame.js'
import {toText} from './line.js'
import {Screen} from './screen.js'
import {type Effect, INITIAL_STATE, type Notice, press} from './state.js'

const NOTICE_MS = 8000
const CONTROL_KEYS: Readonly<Record<string, Partial<Key>>> = {
  '\r': {return: true},
  '\t': {tab: true},
  '\u007F': {delete: true},
}

export interface Terminal {
  readonly stdin: NodeJS.ReadStream
  readonly stdout: NodeJS.WriteStream
}

interface Props {
  readonly feed: Feed
  readonly actions: Actions
  readonly screen: Screen
  readonly stdout: NodeJS.WriteStream
}

function Dashboard({feed, actions, screen, stdout}: Props): ReactNode {
  const {exit} = useApp()
  // Keys can come faster than frames, and each must see what the last one did.
  const state = useRef(INITIAL_STATE)
  const [, redraw] = useReducer((frames: number) => frames + 1, 0)
  useEffect(() => feed.subscribe(redraw), [feed])
  useEffect(() => {
    stdout.on('resize', redraw)
    return () => void stdout.off('resize', redraw)
  }, [stdout])

  const notify = (notice: Notice | undefined): void => {
    state.current = {...state.current, notice}
    redraw()
  }
  const perform = async ({action, subject: {kind, name}}: Exclude<Effect, 'quit'>): Promise<void> => {
    if (state.current.notice?.kind === 'busy') return
    notify({kind: 'busy', text: `${action === 'probe' ? 'Probing' : 'Restarting'} ${name}`})
    const {good, text} =
      await actions[action === 'restart' ? action : kind === 'topic' ? 'probeTopic' : 'probeMember'](name)
    const notice: Notice = {kind: good ? 'good' : 'bad', text}
    notify(notice)
    setTimeout(() => state.current.notice === notice && notify(undefined), NOTICE_MS).unref()
  }
  useInput((input, key) => {
    // Fast typing and pasting arrive as one string.
    for (const character of input.length > 1 && !key.ctrl ? input : [input]) {
      const [next, effect] = press(state.current, feed.snapshot(), character, CONTROL_KEYS[character] ?? key)
      state.current = next
      if (effect === 'quit') exit()
      else if (effect) perform(effect).catch(exit)
    }
    redraw()
  })

  // Ink supplies the keys and the lifecycle, and is given nothing to draw: the rows are laid out already, and Ink keeps
  // the width of every text that it has measured for ever, which a dashboard that runs for weeks cannot afford.
  useLayoutEffect(() => {
    const lines = drawFrame(feed.snapshot(), state.current, {width: screen.columns, height: screen.rows})
    screen.paint(lines.slice(0, screen.rows).map((line) => toText(line, wantsColour(stdout))))
  })
  return null
}

/** Takes over the terminal until the user quits or `signal` aborts, then gives it back as it was. */
export async function showDashboard(
  feed: Feed,
  actions: Actions,
  {stdin, stdout}: Terminal,
  signal: AbortSignal,
): Promise<void> {
  if (signal.aborted) return
  const screen = new Screen(stdout)
  try {
    const discarded = new Writable({write: (_chunk, _encoding, done) => done()}) as NodeJS.WriteStream
    const options = {stdin, stdout: discarded, patchConsole: false, exitOnCtrlC: false}
    const app = render(<Dashboard feed={feed} actions={actions} screen={screen} stdout={stdout} />, options)
    const exited = app.waitUntilExit()
    signal.addEventListener('abort', () => app.unmount())
    await exited
  } finally {
    screen.restore()
  }
}
