import {LIMITS} from '../../limits.js'
import {type Address, portOf} from '../../wire/address.js'
import type {Context} from '../context.js'
import {isPresent} from '../view/view.js'
import type {Step, ViewStore} from '../view/view-store.js'

const DEPARTED_PER_ROUND = 32

/** The addresses at which another ring might be found without multicast. None is ever given up. */
export class Seeds {
  /** In the order in which they are next tried. */
  private readonly departed = new Set<Address>()
  private readonly resolving = new Set<string>()
  private occupied: Set<Address> | undefined
  /** What each peer last resolved to, until one of them has answered. */
  private unanswered: Map<string, readonly Address[]> | undefined = new Map()

  constructor(
    private readonly context: Context,
    private readonly store: ViewStore,
  ) {
    store.onStep((now, step) => this.remember(now, step))
  }

  /** Names are resolved anew each time, since the host behind one may have changed. */
  eachPeer(visit: (now: number, address: Address) => void): void {
    const {clusterConfig, network} = this.context.environment
    for (const peer of clusterConfig.peers) {
      if (this.resolving.has(peer)) continue
      this.resolving.add(peer)
      network.resolve(peer, (now, addresses) => {
        this.resolving.delete(peer)
        this.unanswered?.set(peer, addresses)
        this.noteAnswers()
        for (const address of addresses) if (!this.isInRing(address)) visit(now, address)
      })
    }
  }

  /** The peers other than this member itself, if none of them has ever been in its ring. */
  silentPeers(): string[] {
    this.noteAnswers()
    const {unanswered} = this
    if (!unanswered) return []
    const {peers} = this.context.environment.clusterConfig
    return peers.filter((peer) => !unanswered.get(peer)?.some((address) => this.isOwn(address)))
  }

  nextDeparted(): Address[] {
    const due = [...this.departed].slice(0, DEPARTED_PER_ROUND)
    for (const address of due) {
      this.departed.delete(address)
      this.departed.add(address)
    }
    return due.filter((address) => !this.isInRing(address))
  }

  private noteAnswers(): void {
    const hasAnswered = (address: Address): boolean =>
      !this.isOwn(address) && (this.isInRing(address) || this.departed.has(address))
    if ([...(this.unanswered?.values() ?? [])].flat().some(hasAnswered)) this.unanswered = undefined
  }

  /** Debian maps a host's own name to 127.0.1.1. */
  private isOwn(address: Address): boolean {
    return this.store.self.adapters.some(
      (own) => own.address === address || (address.startsWith('127.') && portOf(own.address) === portOf(address)),
    )
  }

  private isInRing(address: Address): boolean {
    this.occupied ??= new Set(this.store.view.alive.flatMap(({adapters}) => adapters.map((own) => own.address)))
    return this.occupied.has(address)
  }

  private remember(now: number, {changes}: Step): void {
    this.occupied = undefined
    for (const {before, after} of changes) {
      const expired = !after && before && this.store.ringTime(now) - before.changedAtMs >= LIMITS.departedMs - 60_000
      if (!expired) for (const {address} of before?.adapters ?? []) this.departed.delete(address)
      if (after && !isPresent(after)) for (const {address} of after.adapters) this.departed.add(address)
    }
    for (const address of this.departed) {
      if (this.departed.size <= LIMITS.members) break
      this.departed.delete(address)
    }
  }
}
