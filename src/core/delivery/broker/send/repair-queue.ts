import {IndexedQueue} from '../../../util/indexed-queue.js'
import {MAX_REPAIR_PACKETS} from '../../../wire/messages/delivery.js'
import {REPAIR_SPAN_PACKETS} from '../../policy.js'
import type {MissingPacket} from './window.js'

const MAX_CANDIDATES = 96
/** After this many tries a packet goes alone, in case its receiver no longer has the others. */
const MAX_COMBINED_ATTEMPTS = 2

interface RepairRequest {
  readonly packet: number
  readonly sinceMs: number
  /** Slices are never combined with plaintext: a subscriber would not trust the result. */
  readonly isSlice: boolean
  lacks: MissingPacket[]
}

/** One transmission: the XOR of `packets`, which mends every one of `lacks`. */
export interface RepairPlan {
  readonly packets: number[]
  readonly lacks: MissingPacket[]
}

/** Collects what destinations lack, and finds packets that one transmission can repair together. */
export class RepairQueue {
  /** In packet order. */
  private readonly requests: RepairRequest[] = []
  private readonly personal = new IndexedQueue<MissingPacket>()

  add(now: number, missing: MissingPacket, isSlice: boolean): void {
    const {window, packet} = missing
    if (!window.viaGroup || window.doubtful) return this.addPersonal(missing)
    missing.state = 'queued'
    let index = this.requests.length
    while (index > 0 && this.requests[index - 1]!.packet > packet) index--
    const known = this.requests[index - 1]
    if (known?.packet === packet) known.lacks.push(missing)
    else this.requests.splice(index, 0, {packet, sinceMs: now, isSlice, lacks: [missing]})
  }

  /** To be sent at once, alone and by unicast. */
  addPersonal(missing: MissingPacket): void {
    missing.state = 'queued'
    this.personal.push(missing)
  }

  /** The earliest packet that somebody in the group is waiting for. */
  oldest(): Pick<RepairRequest, 'packet' | 'sinceMs'> | undefined {
    while (this.requests[0] && !stillWanted(this.requests[0])) this.requests.shift()
    return this.requests[0]
  }

  /** A repair for one that the group does not reach, which has nothing to gain by waiting. */
  takePersonal(): RepairPlan | undefined {
    for (let missing = this.personal.shift(); missing; missing = this.personal.shift()) {
      if (missing.state === 'queued') return {packets: [missing.packet], lacks: [missing]}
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
    const plan = {packets: [seed.packet], lacks: seed.lacks}
    if (!combinable(seed)) return plan
    for (let index = 0; index < Math.min(this.requests.length, MAX_CANDIDATES); index++) {
      const request = this.requests[index]!
      if (request.packet - seed.packet >= REPAIR_SPAN_PACKETS || plan.packets.length === MAX_REPAIR_PACKETS) break
      if (request.isSlice !== seed.isSlice) continue
      if (!stillWanted(request) || !combinable(request) || !fitsInto(plan, request)) continue
      plan.packets.push(request.packet)
      plan.lacks.push(...request.lacks)
      this.requests.splice(index--, 1)
    }
    return plan
  }
}

function isQueued(missing: MissingPacket): boolean {
  return missing.state === 'queued'
}

function stillWanted(request: RepairRequest): boolean {
  if (!request.lacks.every(isQueued)) request.lacks = request.lacks.filter(isQueued)
  return request.lacks.length > 0
}

function combinable({lacks}: RepairRequest): boolean {
  return lacks.every(({attempts, window}) => attempts < MAX_COMBINED_ATTEMPTS && !window.strict)
}

function fitsInto({packets, lacks}: RepairPlan, request: RepairRequest): boolean {
  return (
    lacks.every(({window}) => window.has(request.packet)) &&
    request.lacks.every(({window}) => packets.every((packet) => window.has(packet)))
  )
}
