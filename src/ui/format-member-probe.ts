import type {MemberProbe} from '../runtime/operations/probe-member.js'
import {shortInstance} from './format-event.js'
import {formatDuration, printable} from './text.js'

const REASONS: Record<NonNullable<MemberProbe['reason']>, string> = {
  absent: 'is not in the ring',
  left: 'has left',
  timeout: 'does not answer',
  'same-instance': 'has not restarted',
  'too-young': 'has not been up for long enough',
}

export function formatMemberProbe({member, reason, instance, uptimeMs, rttMs}: MemberProbe): string {
  const verdict = `${printable(member)} ${reason ? REASONS[reason] : 'is alive'}`
  if (instance === null) return verdict
  return `${verdict}: instance ${shortInstance(instance)}, up ${formatDuration(uptimeMs ?? 0)}, answered in ${formatDuration(rttMs ?? 0)}`
}
