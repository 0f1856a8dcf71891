import {listMembers} from '../../../core/client/members.js'
import type {MembersReport} from '../../../core/client/verdicts/members-report.js'
import type {FileDescription} from '../../../core/delivery/consumer.js'
import {listNames} from '../../../core/util/words.js'
import {FIRST_LEVEL} from '../../../core/wire/levels.js'
import type {Client} from '../../client.js'

const OTHERS_READ = 0o004

export function isPrivate({mode}: FileDescription): boolean {
  return mode !== undefined && !(mode & OTHERS_READ)
}

/** Warns if a broker or subscriber is too old to carry a private file's mode. Never rejects. */
export async function warnOfLostMode(client: Client, topic: string, file: FileDescription): Promise<void> {
  const report = await client
    .perform<MembersReport>((now, done) => listMembers(client.endpoint, now, {}, done))
    .catch(() => undefined)
  const tooOld = report?.members.filter(
    ({name, topics, level}) =>
      (name === report.broker || topics.includes(topic)) && (level ?? report.level) === FIRST_LEVEL,
  )
  if (!tooOld?.length) return
  client.setup.warn({
    code: 'MODE_NOT_SENT',
    message: `${file.name} is private, but may arrive readable by all: muster 0.1.0 on ${listNames(tooOld)} drops its mode.`,
    suggestions: ['Upgrade muster there, or start the subscribers with a umask of 077.'],
  })
}
