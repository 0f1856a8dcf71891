import {joinNames} from '../core/name-ranges.js'
import type {RestartReport} from '../core/client/verdicts/restart.js'
import type {Injection} from '../runtime/operations/inject.js'
import {shortInstance} from './format-event.js'
import {formatDuration, plural, printable} from './text.js'

export function formatInjection({fault, members, forMs, missing}: Injection): string {
  const who = printable(joinNames(members))
  const length = formatDuration(forMs ?? 0)
  const done = {
    crash: `Crashed ${who}.`,
    pause: `Paused ${who} for ${length}.`,
    loss: `${who} loses packets for ${length}.`,
    partition: `Cut ${who} off from the rest for ${length}.`,
    clear: `Cleared the faults of ${plural(members.length, 'member')}.`,
  }[fault]
  return missing.length > 0 ? `${done} No answer from ${namesOf(missing)}.` : done
}

export function formatRestart(report: RestartReport): string {
  const {previousInstance, instance, detectedBy, witness, detectMs, convergeMs, observers, missing} = report
  const member = printable(report.member)
  if (observers === 0) return `${member} restarted, but there is no other member to see it.`
  if (instance === null) return `${member} restarted, and no other member noticed.`
  return [
    `${member} restarted: ${shortInstance(previousInstance)} → ${shortInstance(instance)}`,
    `Caught by ${detectedBy}${witness ? ` at ${printable(witness)}` : ''} after ${formatDuration(detectMs ?? 0)}.`,
    convergeMs === null
      ? `Missed by ${namesOf(missing)}.`
      : `Known to ${plural(observers, 'other member')} after ${formatDuration(convergeMs)}.`,
  ].join('\n')
}

function namesOf(members: readonly {readonly name: string}[]): string {
  return printable(joinNames(members.map(({name}) => name)))
}
