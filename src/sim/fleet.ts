import type {RingMembership} from '../core/membership/ring-membership.js'
import {PROFILES} from '../core/membership/timing.js'
import {sameViewId, View} from '../core/membership/view/view.js'
import type {AgentSettings} from '../core/roles/agent.js'
import {NO_PARTS} from '../core/roles/member.js'
import {simulatedMember} from './member.js'
import type {ProcessSpec, SimProcess} from './process.js'
import {World, type WorldOptions} from './world.js'

export type SimMember = SimProcess<RingMembership>
export type MemberSpec = Omit<ProcessSpec, 'name'> & Partial<Omit<AgentSettings, 'injectedRestart'>>

/** Members that run the real ring in a simulated world. */
export class Fleet {
  readonly world: World
  readonly members: SimMember[] = []

  constructor(options: WorldOptions) {
    this.world = new World(options)
  }

  get running(): SimMember[] {
    return this.members.filter(({alive}) => alive)
  }

  add(name: string, spec: MemberSpec = {}): SimMember {
    const member = this.world.spawn(
      {name, ...spec, injectable: spec.allowInject},
      (start) => simulatedMember(start, spec, () => NO_PARTS).membership,
    )
    this.members.push(member)
    return member
  }

  /** Puts members that have only just been added into one ring, led by the first, without the cost of their joining. */
  form(): void {
    const {members, world} = this
    const entries = members.map(({role}, seniority) => ({...role.ring.store.self, seniority}))
    const broker = entries.find(({role}) => role === 'broker')?.instance ?? null
    const view = View.from({stamp: {leader: entries[0]!.instance, number: 1}, lineage: [], broker, entries})
    for (const member of members) member.act((now, {ring}) => ring.store.startFrom(now, view))
    world.runFor(PROFILES.lan.announceMs)
  }

  /** Whether these members all hold one view, which lists exactly them as alive. */
  agree(members: readonly SimMember[] = this.running): boolean {
    const view = members[0]?.role.ring.store.view
    return (
      view?.alive.length === members.length &&
      members.every(
        ({role, endpoint}) =>
          role.isSettled() && sameViewId(role.ring.store.view.stamp, view.stamp) && view.isAlive(endpoint.instance),
      )
    )
  }
}
