import type {Writable} from 'node:stream'

import {Box, type Key, render, Text, Transform, useApp, useInput} from 'ink'
import {type ReactNode, useEffect, useReducer, useRef} from 'react'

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

/**
 * Ink remembers the width of every text that it has measured, for ever. A new transform is not measured again.
 * An empty row would be left out.
 */
function Row({text}: {readonly text: string}): ReactNode {
  return (
    <Text>
      <Transform transform={() => text || ' '}> </Transform>
    </Text>
  )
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

  const colour = wantsColour(stdout)
  return (
    <Box flexDirection="column">
      {drawFrame(feed.snapshot(), state.current, {width: screen.columns, height: screen.rows}).map((line, row) => (
        <Row key={row} text={toText(line, colour)} />
      ))}
    </Box>
  )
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
    // In debug mode Ink writes each frame whole, and leaves the cursor to its reader.
    const options = {
      stdin,
      stdout: screen as Writable as NodeJS.WriteStream,
      debug: true,
      // The rows are laid out already. In this mode Ink joins them, and does not take each apart cell by cell.
      isScreenReaderEnabled: true,
      patchConsole: false,
      exitOnCtrlC: false,
    }
    const app = render(<Dashboard feed={feed} actions={actions} screen={screen} stdout={stdout} />, options)
    const exited = app.waitUntilExit()
    signal.addEventListener('abort', () => app.unmount())
    await exited
  } finally {
    screen.restore()
  }
}
