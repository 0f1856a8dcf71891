import {IndexedQueue} from '../../../util/indexed-queue.js'
import {MAX_REPAIR_PACKETS} from '../../../wire/messages/delivery.js'
import {REPAIR_SPAN_PACKETS} from '../../policy.js'
import type {Hole} from './loss-detector.js'

const MAX_CANDIDATES = 96
/** After this many tries a packet goes alone, in case its receiver no longer has the others. */
const MAX_COMBINED_ATTEMPTS = 2

interface RepairRequest {
  readonly packet: number
  readonly sinceMs: number
  /** Slices are never combined with plaintext: a subscriber would not trust the result. */
  readonly isSlice: boolean
  holes: Hole[]
}

/** One transmission: the XOR of `packets`, which mends every one of `holes`. */
export interface RepairPlan {
  readonly packets: number[]
  readonly holes: Hole[]
}

/** Collects the packets that receivers have lost, and finds packets that one transmission can repair together. */
export class RepairQueue {
  /** In packet order. */
  private readonly requests: RepairRequest[] = []
  private readonly personal = new IndexedQueue<Hole>()

  add(now: number, hole: Hole, isSlice: boolean): void {
    const {window, packet} = hole
    if (!window.viaGroup || window.doubtful) return this.addPersonal(hole)
    hole.state = 'queued'
    let index = this.requests.length
    while (index > 0 && this.requests[index - 1]!.packet > packet) index--
    const known = this.requests[index - 1]
    if (known?.packet === packet) known.holes.push(hole)
    else this.requests.splice(index, 0, {packet, sinceMs: now, isSlice, holes: [hole]})
  }

  /** To be sent at once, alone and by unicast. */
  addPersonal(hole: Hole): void {
    hole.state = 'queued'
    this.personal.push(hole)
  }

  /** The earliest packet that somebody in the group is waiting for. */
  oldest(): Pick<RepairRequest, 'packet' | 'sinceMs'> | undefined {
    while (this.requests[0] && !stillWanted(this.requests[0])) this.requests.shift()
    return this.requests[0]
  }

  /** A repair for one that the group does not reach, which has nothing to gain by waiting. */
  takePersonal(): RepairPlan | undefined {
    for (let hole = this.personal.shift(); hole; hole = this.personal.shift()) {
      if (hole.state === 'queued') return {packets: [hole.packet], holes: [hole]}
    }
    return undefined
  }

  get hasPersonal(): boolean {
    return this.personal.size > 0
  }

  /** Takes the oldest packet, and greedily each later one that leaves every receiver with one unknown. */
  takeCombined(): RepairPlan | undefined {
    if (!this.oldest()) return undefined
    const seed = this.requests.shift()!
    const plan = {packets: [seed.packet], holes: seed.holes}
    if (!combinable(seed)) return plan
    for (let index = 0; index < Math.min(this.requests.length, MAX_CANDIDATES); index++) {
      const request = this.requests[index]!
      if (request.packet - seed.packet >= REPAIR_SPAN_PACKETS || plan.packets.length === MAX_REPAIR_PACKETS) break
      if (request.isSlice !== seed.isSlice) continue
      if (!stillWanted(request) || !combinable(request) || !fitsInto(plan, request)) continue
      plan.packets.push(request.packet)
      plan.holes.push(...request.holes)
      this.requests.splice(index--, 1)
    }
    return plan
  }
}

function isQueued(hole: Hole): boolean {
  return hole.state === 'queued'
}

function stillWanted(request: RepairRequest): boolean {
  if (!request.holes.every(isQueued)) request.holes = request.holes.filter(isQueued)
  return request.holes.length > 0
}

function combinable({holes}: RepairRequest): boolean {
  return holes.every(({attempts, window}) => attempts < MAX_COMBINED_ATTEMPTS && !window.strict)
}

function fitsInto({packets, holes}: RepairPlan, request: RepairRequest): boolean {
  return (
    holes.every(({window}) => window.has(request.packet)) &&
    request.holes.every(({window}) => packets.every((packet) => window.has(packet)))
  )
}
