import {MusterError} from '../../errors.js'
import type {Station} from '../../node/endpoint.js'
import {hostOf} from '../../wire/address.js'
import {FORGET, IDENTIFY, MEMBERS, type Roll} from '../../wire/messages/agent.js'
import type {Entry} from '../../wire/messages/ring-fields.js'
import type {Ring} from '../ring.js'
import {bestAddress, openPaths} from '../transport/paths.js'
import {isPresent} from '../view/view.js'
import type {Replica} from '../view/view-store.js'

const FORGOTTEN_WITHIN_MS = 50

/** Answers `members`, `members forget` and `probe --member`. */
export function serveMemberQueries(station: Station, startMs: number, {replica, leadership}: Ring): void {
  const notNow = (why: string): MusterError =>
    new MusterError('NOT_SERVED', `${station.name} ${why}.`, ['Try again in a moment.'])

  station.onRequest(IDENTIFY, (now, _question, reply) =>
    reply({name: station.name, instance: station.instance, uptimeMs: Math.round(now - startMs)}),
  )
  station.onRequest(MEMBERS, (now, {adapter}, reply) =>
    reply(replica.isFormed ? roll(now, replica, adapter) : notNow('is still looking for its ring')),
  )
  station.onRequest(FORGET, (now, {name}, reply) => {
    if (!replica.isLeader) throw notNow('is no longer the leader')
    const entry = replica.view.entries.get(name)
    if (!entry || isPresent(entry)) throw notDeparted(name, entry)
    leadership.forget(now, name)
    station.timers.at(now + FORGOTTEN_WITHIN_MS, () =>
      reply(replica.view.find(entry.instance) ? notNow('could not issue a view') : {instance: entry.instance}),
    )
  })
}

function roll(now: number, replica: Replica, adapterName: string | null): Roll {
  const {self, view} = replica
  const ago = (atMs: number): number => Math.max(0, replica.ringTime(now) - atMs)
  const adapter = adapterName === null ? undefined : findAdapter(self, adapterName)
  // One adapter's ring shows who is on it even when this member's own adapter is down.
  const whole = {...self, bulletin: {...self.bulletin, downAdapters: []}}
  const addressOf = (entry: Entry): string | undefined =>
    adapter === undefined
      ? bestAddress(self, entry)
      : openPaths(whole, entry).find((path) => path.adapter === adapter)?.address

  const members: Roll['members'][number][] = []
  const departed: Roll['departed'][number][] = []
  for (const entry of view.entries.values()) {
    const address = addressOf(entry)
    if (!address) continue
    const {name, role, instance, tags, restarts, bulletin} = entry
    const listed = {
      ...{name, role, instance, address, tags, restarts},
      adapters: entry.adapters.map((own, index) => ({...own, up: !bulletin.downAdapters.includes(index)})),
      topics: bulletin.topics,
      keys: bulletin.keys,
      restartsAgoMs: entry.restartedAtMs.map(ago),
      agoMs: ago(entry.changedAtMs),
    }
    const {state, cause, startedAtMs} = entry
    if (state === 'alive' || state === 'stalled') members.push({...listed, state, uptimeMs: ago(startedAtMs)})
    else departed.push({...listed, cause: cause ?? 'left'})
  }
  const broker = (view.broker && view.find(view.broker)?.name) || null
  return {from: self.name, view: view.stamp, leader: view.leader!.name, broker, members, departed}
}

function findAdapter({name, adapters}: Entry, wanted: string): number {
  const index = adapters.findIndex((adapter) => adapter.name === wanted || hostOf(adapter.address) === wanted)
  if (index >= 0) return index
  throw new MusterError('NO_SUCH_ADAPTER', `${name} has no adapter "${wanted}".`, [
    `Choose from ${adapters.map((adapter) => adapter.name).join(', ')}, or ask another member with --from.`,
  ])
}

function notDeparted(name: string, entry: Entry | undefined): MusterError {
  return entry
    ? new MusterError('NOT_DEPARTED', `${name} is still a member.`, [
        'Stop it first; only the departed can be forgotten.',
      ])
    : new MusterError('NO_SUCH_MEMBER', `The cluster remembers nobody called "${name}".`, [
        '`muster members` lists the departed.',
      ])
}
