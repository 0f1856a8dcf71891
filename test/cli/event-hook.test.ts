import {expect, test} from 'vitest'

import {LIMITS} from '../../src/core/limits.js'
import {EventHook} from '../../src/runtime/process/event-hook.js'

test('the queue of a stuck hook is bounded, and what it misses is counted', async () => {
  const warnings = []
  const hook = new EventHook({command: 'sleep 60', onOutput() {}, onWarning: ({message}) => warnings.push(message)})
  const event = {type: 'joined', member: 'a'}
  for (let count = 0; count < LIMITS.hookQueue; count++) hook.push(event)
  expect(warnings).toEqual([])
  hook.push(event)
  hook.push(event)
  expect(warnings).toEqual([expect.stringContaining(`${LIMITS.hookQueue} events waiting`)])
  await hook.close()
  expect(warnings.slice(1)).toEqual([
    expect.stringContaining('was killed as the member stopped'),
    expect.stringContaining(`was not run for ${LIMITS.hookQueue + 1} events`),
  ])
})
