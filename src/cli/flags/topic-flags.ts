import {Flags, type Interfaces} from '@oclif/core'

import {badUsage, durationFlag, modeFlag, pathFlag} from './flags.js'

/** What is done with a topic's messages and files: the flags of `subscribe`, and the keys of a `[topic.NAME]`. */
export const topicFlags = {
  exec: Flags.string({
    helpValue: 'CMD',
    summary:
      "Run this shell command for each, in place of printing: the payload is on its stdin, a file's path in $MUSTER_FILE.",
  }),
  'exec-timeout': durationFlag({summary: 'Kill a handler that runs longer, and report it as failed (default: 60s).'}),
  'save-to': pathFlag({helpValue: 'DIR', summary: 'Save files in this folder, under their base names.'}),
  mode: modeFlag({
    summary: "Give each file these permissions (default: the source's less the umask; a replaced file keeps its own).",
  }),
  'keep-connection': Flags.boolean({summary: 'Keep the TCP connection to the broker, and answer polls over it.'}),
}

export type TopicFlags = Partial<Interfaces.InferredFlags<typeof topicFlags>>

export function checkTopicFlags({exec, 'exec-timeout': timeoutMs}: TopicFlags): void {
  // The shell would take an empty command, say from an unset variable, for a success.
  if (exec?.trim() === '') throw badUsage('The command for --exec is empty.', 'Give one, or leave --exec out.')
  if (timeoutMs === 0) throw badUsage('An --exec-timeout of 0 would kill every handler.', 'Allow some time, like 60s.')
}
