import {Sliding} from '../../../util/indexed-queue.js'
import {MAX_REPAIR_PACKETS} from '../../../wire/messages/delivery.js'
import {REPAIR_SPAN_PACKETS} from '../../policy.js'
import type {Lack} from './window.js'

const MAX_CANDIDATES = 96
/** After this many tries a packet goes alone, in case its receiver no longer has the others. */
const MAX_COMBINED_ATTEMPTS = 2

interface Want {
  readonly packet: number
  readonly sinceMs: number
  lacks: Lack[]
}

/** One transmission: the XOR of `packets`, which mends every one of `lacks`. */
export interface RepairPlan {
  readonly packets: number[]
  readonly lacks: Lack[]
}

/** Collects what destinations lack, and finds packets that one transmission can repair together. */
export class RepairQueue {
  /** In packet order. */
  private readonly wants: Want[] = []
  private readonly personal = new Sliding<Lack>()

  add(now: number, lack: Lack): void {
    const {window, packet} = lack
    lack.state = 'queued'
    if (!window.viaGroup || window.doubtful) return this.personal.push(lack)
    let index = this.wants.length
    while (index > 0 && this.wants[index - 1]!.packet > packet) index--
    const known = this.wants[index - 1]
    if (known?.packet === packet) known.lacks.push(lack)
    else this.wants.splice(index, 0, {packet, sinceMs: now, lacks: [lack]})
  }

  /** The earliest packet that somebody in the group is waiting for. */
  oldest(): Pick<Want, 'packet' | 'sinceMs'> | undefined {
    while (this.wants[0] && !stillWanted(this.wants[0])) this.wants.shift()
    return this.wants[0]
  }

  /** A repair for one that the group does not reach, which has nothing to gain by waiting. */
  takePersonal(): RepairPlan | undefined {
    for (let lack = this.personal.shift(); lack; lack = this.personal.shift()) {
      if (lack.state === 'queued') return {packets: [lack.packet], lacks: [lack]}
    }
    return undefined
  }

  get hasPersonal(): boolean {
    return this.personal.size > 0
  }

  /** Takes the oldest packet, and greedily each later one that leaves every receiver with one unknown. */
  takeCombined(): RepairPlan | undefined {
    if (!this.oldest()) return undefined
    const seed = this.wants.shift()!
    const plan = {packets: [seed.packet], lacks: seed.lacks}
    if (!combinable(seed)) return plan
    for (let index = 0; index < Math.min(this.wants.length, MAX_CANDIDATES); index++) {
      const want = this.wants[index]!
      if (want.packet - seed.packet >= REPAIR_SPAN_PACKETS || plan.packets.length === MAX_REPAIR_PACKETS) break
      if (!stillWanted(want) || !combinable(want) || !fitsInto(plan, want)) continue
      plan.packets.push(want.packet)
      plan.lacks.push(...want.lacks)
      this.wants.splice(index--, 1)
    }
    return plan
  }
}

function isQueued(lack: Lack): boolean {
  return lack.state === 'queued'
}

function stillWanted(want: Want): boolean {
  if (!want.lacks.every(isQueued)) want.lacks = want.lacks.filter(isQueued)
  return want.lacks.length > 0
}

function combinable({lacks}: Want): boolean {
  return lacks.every(({attempts, window}) => attempts < MAX_COMBINED_ATTEMPTS && !window.strict)
}

function fitsInto({packets, lacks}: RepairPlan, want: Want): boolean {
  return (
    lacks.every(({window}) => window.has(want.packet)) &&
    want.lacks.every(({window}) => packets.every((packet) => window.has(packet)))
  )
}
