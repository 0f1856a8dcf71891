import {Flags, type Interfaces} from '@oclif/core'

import {type Profile, PROFILES, type Timing} from '../../core/membership/timing.js'
import {durationFlag} from './flags.js'

const helpGroup = 'TIMING'

/** What a passive listener needs too. */
export const rosterTimingFlags = {
  profile: Flags.option({
    helpGroup,
    options: Object.keys(PROFILES) as Profile[],
    summary: 'Defaults for the timing flags; relaxed is for hosts that pause a lot (default: lan).',
  })(),
  'announce-interval': durationFlag({helpGroup, summary: 'T0: the time between announcements (lan: 2s).'}),
  'swap-interval': durationFlag({
    helpGroup,
    summary: 'T: how often the listening list replaces the working list; at least T0 (default: 3 × T0).',
  }),
}

export const timingFlags = {
  ...rosterTimingFlags,
  heartbeat: durationFlag({helpGroup, summary: 'The time between heartbeats (lan: 250ms).'}),
  'missed-heartbeats': Flags.integer({
    helpGroup,
    helpValue: 'N',
    summary: 'How many go missing before a check (lan: 4).',
  }),
  'check-timeout': durationFlag({helpGroup, summary: 'How long a check waits for any answer (lan: 1s).'}),
  'stall-timeout': durationFlag({helpGroup, summary: 'How long a member may stall before it has failed (lan: 10s).'}),
}

export function timingOptions(flags: Partial<Interfaces.InferredFlags<typeof timingFlags>>): {
  profile: Profile | undefined
  timing: Partial<Timing>
} {
  return {
    profile: flags.profile,
    timing: {
      heartbeatMs: flags.heartbeat,
      missedHeartbeats: flags['missed-heartbeats'],
      checkMs: flags['check-timeout'],
      stallMs: flags['stall-timeout'],
      announceMs: flags['announce-interval'],
      swapMs: flags['swap-interval'],
    },
  }
}
