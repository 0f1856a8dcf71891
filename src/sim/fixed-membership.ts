import type {DepartedPeer, Membership, Peer} from '../core/membership/api.js'
import type {Endpoint} from '../core/node/endpoint.js'
import type {Role} from '../core/wire/fields.js'
import {LEVEL, lowestLevel, namesBelow} from '../core/wire/levels.js'
import type {World} from './world.js'

/**
 * One view that all share and the scenario edits, in place of the ring, for runs too large to simulate with it.
 * It sends nothing, notices no crash and reports no event. The first broker to join is the active one.
 */
export class FixedView {
  private readonly peers = new Map<string, Peer>()
  private readonly gone = new Map<string, DepartedPeer>()
  private readonly listeners: ((now: number) => void)[] = []
  private list: readonly Peer[] | undefined
  private broker: Peer | undefined
  private announcing = false

  constructor(private readonly world: World) {}

  /** Adds this run, in place of any earlier one of its name. */
  join(endpoint: Endpoint, role: Role, topics: readonly string[] = [], level = LEVEL): Membership {
    const {name, instance} = endpoint
    const {address} = endpoint.network.adapters[0]!
    const run = this.world.runAt(address)
    const list = (peer: Peer): void => {
      this.peers.set(name, peer)
      this.gone.delete(name)
      if (role === 'broker' && (this.broker?.name ?? name) === name) this.broker = peer
      this.changed()
    }
    const self: Peer = {name, role, instance, address, topics, level, tags: {}, state: 'alive'}
    list(self)
    const members = (): readonly Peer[] => (this.list ??= [...this.peers.values()])
    return {
      isSettled: () => true,
      isLeader: () => false,
      members,
      member: (other) => this.peers.get(other),
      departed: () => [...this.gone.values()],
      activeBroker: () => this.broker,
      level: () => lowestLevel(members()),
      tooOld: (needed) => namesBelow(needed, members()),
      onChange: (listener) => this.listeners.push(() => run?.input(listener)),
      advertise: (_now, change) => change.topics && list({...self, topics: change.topics}),
    }
  }

  depart(name: string, cause: DepartedPeer['cause']): void {
    const peer = this.peers.get(name)
    if (!peer) return
    this.peers.delete(name)
    this.gone.set(name, {...peer, cause})
    if (this.broker === peer) this.broker = [...this.peers.values()].find(({role}) => role === 'broker')
    this.changed()
  }

  /** Changes made at one instant are announced together, or 10,000 joins would cost 10,000² calls. */
  private changed(): void {
    this.list = undefined
    if (this.announcing) return
    this.announcing = true
    this.world.clock.after(0, () => {
      this.announcing = false
      for (const listener of this.listeners) listener(this.world.now)
    })
  }
}
