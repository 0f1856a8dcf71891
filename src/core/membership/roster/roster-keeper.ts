import {MusterError} from '../../errors.js'
import type {Origin, Tickable} from '../../io.js'
import type {Endpoint} from '../../node/endpoint.js'
import {rosterGroup} from '../../wire/address.js'
import type {Instance} from '../../wire/fields.js'
import type {BodyOf} from '../../wire/message.js'
import {ROSTER} from '../../wire/messages/agent.js'
import {ANNOUNCE, SOLICIT} from '../../wire/messages/ring.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import type {Membership} from '../api.js'
import type {Ring} from '../ring.js'
import type {Timing} from '../timing.js'
import {bestAddress} from '../transport/paths.js'
import {retires} from '../view/view.js'
import {Roster} from './roster.js'

const SOLICITED_FOR_MS = 300_000
const SWEEPS_PER_T0_AFTER_A_DEATH = 10
const ANNOUNCEMENTS_MISSED_WHEN_SOLICITED = 2

/** Announces this member; and at a broker or the leader, keeps the two lists and puts them to use. */
export class RosterKeeper implements Tickable {
  private roster: Roster | undefined
  private readonly solicitedUntilMs = new Map<Instance, number>()
  private announceAtMs = Infinity
  private sweepAtMs = Infinity
  private alarmedUntilMs = -Infinity

  constructor(
    private readonly endpoint: Pick<
      Endpoint,
      'clusterConfig' | 'environment' | 'instance' | 'name' | 'network' | 'onDatagram' | 'onEvent' | 'onRequest'
    >,
    private readonly startMs: number,
    private readonly ring: Pick<Ring, 'store' | 'detector' | 'discovery' | 'transport' | 'health'>,
    private readonly membership: Membership,
    private readonly timing: Timing,
  ) {
    endpoint.onDatagram(ANNOUNCE, (now, announcement, from) => this.onAnnouncement(now, announcement, from))
    endpoint.onDatagram(SOLICIT, (now, {to}, from) => {
      if (to !== endpoint.instance || !ring.store.view.isAlive(from.instance)) return
      this.solicitedUntilMs.set(from.instance, now + SOLICITED_FOR_MS)
      if (membership.isSettled()) this.announceAtMs = now
    })
    endpoint.onRequest(ROSTER, (now, _question, reply) => reply(this.roster?.report(now) ?? notKept(endpoint.name)))
    endpoint.onEvent((now, {type}) => {
      if (!this.roster || (type !== 'failed' && type !== 'stalled')) return
      // Those that fell with it may have announced just before, and only show as quiet a whole T0 later.
      this.alarmedUntilMs = now + 1.5 * timing.announceMs
      this.sweepAtMs = now
    })
    membership.onChange((now) => this.takeUpDuties(now))
  }

  tick(now: number): void {
    if (now >= this.announceAtMs) this.announce(now)
    if (!this.roster) return
    if (now >= this.roster.nextDeadline()) this.roster.tick(now)
    if (now >= this.sweepAtMs) this.sweep(now, this.roster)
  }

  nextDeadline(): number {
    return this.roster ? Math.min(this.announceAtMs, this.sweepAtMs, this.roster.nextDeadline()) : this.announceAtMs
  }

  private takeUpDuties(now: number): void {
    const {network, clusterConfig} = this.endpoint
    if (this.announceAtMs === Infinity && this.membership.isSettled()) this.announceAtMs = now
    const keeps = this.isKeeper(this.ring.store.self)
    if (keeps === (this.roster !== undefined)) return
    this.roster = keeps ? new Roster(now, this.timing.swapMs) : undefined
    this.sweepAtMs = now + this.timing.announceMs
    if (clusterConfig.multicast) network[keeps ? 'join' : 'leave'](rosterGroup(clusterConfig.multicast))
  }

  private isKeeper({role, instance}: MemberEntry): boolean {
    return role === 'broker' || instance === this.ring.store.view.stamp.leader
  }

  private announce(now: number): void {
    const {network, clusterConfig, environment, instance} = this.endpoint
    const {self, view} = this.ring.store
    // Always a little early, so that even with T equal to T0 every period holds one.
    this.announceAtMs = now + this.timing.announceMs * (0.9 + 0.05 * environment.random())
    const announcement = {
      name: self.name,
      role: self.role,
      address: bestAddress(self, self),
      uptimeMs: now - this.startMs,
    }
    this.roster?.hear(now, instance, announcement)
    const {multicast} = clusterConfig
    if (multicast)
      network.adapters.forEach((_, via) => network.send(rosterGroup(multicast), ANNOUNCE, announcement, via))
    for (const [keeper, untilMs] of this.solicitedUntilMs) if (now >= untilMs) this.solicitedUntilMs.delete(keeper)
    if (multicast && this.solicitedUntilMs.size === 0) return
    for (const entry of view.alive) {
      const isOwed = this.isKeeper(entry) && (!multicast || this.solicitedUntilMs.has(entry.instance))
      if (isOwed && entry !== self) this.ring.transport.send(now, entry, ANNOUNCE, announcement)
    }
  }

  private onAnnouncement(now: number, announcement: BodyOf<typeof ANNOUNCE>, from: Origin): void {
    const {store, discovery} = this.ring
    if (!retires(store.view.entries.get(announcement.name), from.instance)) {
      this.roster?.hear(now, from.instance, announcement)
    }
    if (store.isLeader && !store.view.isAlive(from.instance)) discovery.greet(now, from)
  }

  /** Quiet is grounds for a probe, never a verdict. To a slow member everybody seems quiet, as it reads late. */
  private sweep(now: number, roster: Roster): void {
    const {announceMs, swapMs} = this.timing
    const {store, detector, transport, health} = this.ring
    const isAlarmed = now < this.alarmedUntilMs
    this.sweepAtMs = now + (isAlarmed ? announceMs / SWEEPS_PER_T0_AFTER_A_DEATH : announceMs)
    for (const entry of store.view.alive) {
      const quietMs = Math.min(roster.quietForMs(now, entry), store.ringTime(now) - entry.changedAtMs)
      if (entry.instance === this.endpoint.instance || quietMs <= announceMs * health.slowness ** 2) continue
      if (store.isLeader && (isAlarmed || quietMs > swapMs)) detector.suspect(now, entry, now - announceMs)
      if (!isAlarmed && quietMs > ANNOUNCEMENTS_MISSED_WHEN_SOLICITED * announceMs) {
        transport.send(now, entry, SOLICIT, {to: entry.instance})
      }
    }
  }
}

function notKept(name: string): MusterError {
  return new MusterError('NOT_KEPT', `${name} keeps no working or listening list: only brokers and the leader do.`, [
    'Leave out --from, or listen for yourself with --passive 5s.',
  ])
}
