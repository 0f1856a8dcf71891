import {joinNames} from '../core/name-ranges.js'
import type {TopicDetails, TopicList, TopicSummary} from '../runtime/operations/topic-admin.js'
import {formatBytes} from './bytes.js'
import {type Column, type Display, renderTable} from './table.js'
import {formatDuration, printable} from './text.js'

const STATUS_TONES = {live: 'good', idle: 'bad', unknown: 'warning'} as const

const worst = ({subscribers}: TopicSummary, field: 'lagBytes' | 'loss'): number =>
  subscribers.reduce((most, subscriber) => Math.max(most, subscriber[field]), 0)

const LIST_COLUMNS: readonly Column<TopicSummary>[] = [
  {name: 'topic', cell: ({topic}) => topic},
  {name: 'status', cell: ({status}) => status, tone: ({status}) => STATUS_TONES[status]},
  {name: 'subscribers', cell: ({subscribers}) => subscribers.length},
  {name: 'absent', cell: ({absent}) => absent.length, tone: ({absent}) => (absent.length > 0 ? 'bad' : undefined)},
  {name: 'cut-off', cell: ({cutOff}) => cutOff.length, tone: ({cutOff}) => (cutOff.length > 0 ? 'bad' : undefined)},
  {
    name: 'troubled',
    cell: ({troubled}) => troubled?.length,
    tone: ({troubled}) => (troubled?.length ? 'bad' : undefined),
    extra: true,
  },
  {name: 'primary', cell: ({primary}) => primary},
  {name: 'polled', cell: ({lastPoll}) => lastPoll && `${formatDuration(lastPoll.agoMs)} ago`},
  {
    name: 'answered',
    cell: ({lastPoll}) => lastPoll && `${lastPoll.responders}/${lastPoll.quorum}`,
    tone: ({lastPoll}) => (lastPoll && lastPoll.responders < lastPoll.quorum ? 'warning' : undefined),
  },
  {name: 'rate', cell: ({bytesPerSecond}) => `${formatBytes(bytesPerSecond)}/s`},
  {name: 'address', cell: ({address}) => address, extra: true},
  {name: 'messages', cell: ({messages}) => messages, extra: true},
  {name: 'lag', cell: (topic) => formatBytes(worst(topic, 'lagBytes')), extra: true},
  {name: 'loss', cell: (topic) => `${Math.round(100 * worst(topic, 'loss'))}%`, extra: true},
]

export function formatTopicList({topics}: TopicList, display: Display): string {
  return renderTable(LIST_COLUMNS, topics, display)
}

export function formatAttributes(
  keys: readonly string[],
  {attributes, changed}: Pick<TopicDetails, 'attributes' | 'changed'>,
  display: Display,
): string {
  const isSet = (key: string): boolean => changed.includes(key)
  const columns: Column<string>[] = [
    {name: 'attribute', cell: (key) => key},
    {name: 'value', cell: (key) => attributes[key], tone: (key) => (isSet(key) ? 'strong' : undefined)},
    {
      name: 'source',
      cell: (key) => (isSet(key) ? 'set' : 'default'),
      tone: (key) => (isSet(key) ? undefined : 'quiet'),
    },
  ]
  return renderTable(columns, keys, display)
}

/** With `--columns` or `--no-header` the table stands alone, for scripts. */
export function formatTopic(details: TopicDetails, display: Display): string {
  const table = formatAttributes(Object.keys(details.attributes), details, display)
  if (display.columns || !display.header) return table
  const {subscribers, primary, absent, banned} = details
  const people = Object.entries({subscribers, primary: primary ? [primary] : [], absent, banned}).map(
    ([label, names]) => `${`${label}:`.padEnd(13)}${printable(joinNames(names)) || '-'}`,
  )
  return [table, '', ...people].join('\n')
}

/** A race to register decides who is the primary, and with it who is connected. */
export function maskPrimary<T extends {readonly primary: string | null}>(topic: T): T {
  return {...topic, primary: topic.primary && '*'}
}

export function maskTopicList(list: TopicList): TopicList {
  const topics = list.topics.map((topic) => ({
    ...maskPrimary(topic),
    subscribers: topic.subscribers.map(({name}) => ({name, connected: false, lagBytes: 0, loss: 0})),
    // The clock decides whether the last poll was a probe or the broker's own, and their quorums differ.
    lastPoll: topic.lastPoll && {...topic.lastPoll, quorum: 0, responders: 0},
    bytesPerSecond: 0,
  }))
  return {...list, topics}
}
