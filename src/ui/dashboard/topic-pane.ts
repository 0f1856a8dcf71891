import {isDead, lacksQuorum, NOTABLE_LOSS} from '../../core/client/verdicts/problems.js'
import type {Snapshot, TopicReading} from '../../runtime/dashboard/snapshot.js'
import {formatBytes} from '../bytes.js'
import {type Span, span} from './line.js'
import {coarseDuration} from './member-panes.js'
import type {Pane} from './pane.js'

type Subscriber = TopicReading['subscribers'][number]

const BARS = '▁▂▃▄▅▆▇'

/** Scaled to its own peak. Only silence gets the lowest bar. */
export function sparkline(rates: readonly number[], width: number): string {
  const shown = rates.slice(-width)
  const peak = Math.max(1, ...shown)
  return shown
    .map((rate) => BARS[Math.ceil((rate / peak) * (BARS.length - 1))])
    .join('')
    .padStart(width)
}

export function slowestFirst(a: Subscriber, b: Subscriber): number {
  return b.lagBytes - a.lagBytes || b.loss - a.loss
}

function unserved({cutOff, troubled = []}: TopicReading): number {
  return cutOff.length + troubled.length
}

function isShort(topic: TopicReading): boolean {
  return topic.absent.length + unserved(topic) > 0 || lacksQuorum(topic)
}

export function topicState(topic: TopicReading): Span {
  if (topic.status === 'unknown') return span('? unpolled', 'dim')
  if (topic.status === 'idle') return isDead(topic) ? span('✗ idle', 'red', 'bold') : span('○ idle', 'yellow')
  return isShort(topic) ? span('▲ live', 'yellow', 'bold') : span('● live', 'green')
}

export function lossSpan(loss: number): Span {
  return span(`${Math.round(100 * loss)}%`, loss >= NOTABLE_LOSS && 'yellow', loss < 0.005 && 'dim')
}

function trouble(topic: TopicReading): number {
  if (isDead(topic)) return 3
  if (isShort(topic)) return 2
  return Number(topic.status === 'idle' || topic.subscribers.some(({loss}) => loss >= NOTABLE_LOSS))
}

function cellsOf(topic: TopicReading, sparkWidth: number): Span[] {
  const {subscribers, absent, lastPoll} = topic
  const [served, expected] = [subscribers.length - unserved(topic), subscribers.length + absent.length]
  const slowest = subscribers.toSorted(slowestFirst)[0]
  const {lagBytes = 0, loss = 0} = slowest ?? {}
  return [
    span(topic.topic),
    topicState(topic),
    span(`${served}/${expected}`, served < expected && 'red'),
    span(lastPoll ? `${coarseDuration(lastPoll.agoMs)} ago` : '-'),
    span(sparkline(topic.rates, sparkWidth), 'cyan'),
    span(`${formatBytes(topic.bytesPerSecond)}/s`),
    span(formatBytes(lagBytes), lagBytes === 0 && 'dim'),
    lossSpan(loss),
    span(slowest && lagBytes + loss > 0 ? slowest.name : '-'),
    span(topic.primary ?? '-', 'dim'),
  ]
}

export function topicsPane({topics, memberList}: Snapshot, width: number): Pane {
  const sparkWidth = Math.max(10, Math.min(60, width - 96))
  const rows = (topics.value ?? []).toSorted((a, b) => trouble(b) - trouble(a))
  const none = memberList.value?.broker
    ? 'No topics yet: `muster subscribe TOPIC` makes one.'
    : 'No broker, so no topics.'
  return {
    title: 'Topics',
    note:
      topics.value && !topics.stale
        ? `${rows.filter(({status}) => status === 'live').length} of ${rows.length} live`
        : undefined,
    columns: [
      {title: 'TOPIC', cutTo: 12},
      {title: 'STATE'},
      {title: 'SUBS', align: 'right'},
      {title: 'POLLED', align: 'right', minWidth: 7, keep: 5},
      {title: 'THROUGHPUT', align: 'right', keep: 6},
      {title: 'RATE', align: 'right', minWidth: 11, keep: 7},
      {title: 'LAG', align: 'right', minWidth: 4, keep: 4},
      {title: 'LOSS', align: 'right', keep: 3},
      {title: 'SLOWEST', cutTo: 10, keep: 2},
      {title: 'PRIMARY', cutTo: 10, keep: 1},
    ],
    rows: rows.map((topic) => ({
      key: topic.topic,
      subject: {kind: 'topic', name: topic.topic},
      words: () => [topic.topic, topic.status, ...topic.subscribers.map(({name}) => name), ...topic.absent],
      cells: () => cellsOf(topic, sparkWidth),
    })),
    whenEmpty: memberList.value ? (memberList.value.broker && topics.stale) || none : 'No member has answered yet.',
    stale: Boolean(topics.value && topics.stale),
  }
}
