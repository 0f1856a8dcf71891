import {hostOf} from '../../../src/core/wire/address.js'

/** A verdict rests on the silence before it: four heartbeats, and the probes of the watcher and the leader. */
const SILENCE_MS = 3000

const overlaps = (a, b) => a.fromMs <= b.untilMs && b.fromMs <= a.untilMs

/** A newcomer's first view may list a member as stalled already, which is a state that it finds and not an alarm. */
const isAlarm = ({type, instance, atMs}, previous) =>
  type === 'failed' ||
  (type === 'stalled' && !(previous?.type === 'joined' && previous.instance === instance && previous.atMs === atMs))

/** What really happened to each run, against which the members' alarms are judged. Make it before the first member. */
export class GroundTruth {
  bindings = []
  pauses = []
  cuts = []

  constructor(world) {
    this.world = world
    const {bind, unbind} = world
    const bound = new Map()
    world.bind = (address, run) => {
      bind.call(world, address, run)
      bound.set(address, this.begin(this.bindings, {host: hostOf(address), instance: run.setup.instance}))
    }
    world.unbind = (address) => {
      unbind.call(world, address)
      bound.get(address).untilMs = world.now
    }
  }

  paused({endpoint}, forMs) {
    this.begin(this.pauses, {instance: endpoint.instance}, forMs)
  }

  /** For that long, UDP cannot pass from one host to another where `blocks(from, to)`. */
  cut(blocks, forMs) {
    this.begin(this.cuts, {blocks}, forMs)
  }

  /**
   * The first report of a member as failed or stalled although it and the observer were both up, unpaused and connected
   * throughout: from the silence before the verdict was first reported anywhere, until this observer reported it.
   * Loss, delay, a busy processor, and a want of multicast or TCP are no excuse.
   */
  findFalseAlarm(events) {
    const alarms = events.filter((event, index) => isAlarm(event, events[index - 1])).sort((a, b) => a.atMs - b.atMs)
    return alarms.find(({id, instance, observerInstance, atMs}) => {
      const period = {fromMs: alarms.find((first) => first.id === id).atMs - SILENCE_MS, untilMs: atMs}
      const isUp = this.bindings.some((binding) => binding.instance === instance && binding.untilMs > atMs)
      const wasPaused = this.pauses.some(
        (pause) => [instance, observerInstance].includes(pause.instance) && overlaps(pause, period),
      )
      return isUp && !wasPaused && this.wereConnected(instance, observerInstance, period)
    })
  }

  /** On at least one network, in both directions. */
  wereConnected(one, other, period) {
    const cuts = this.cuts.filter((cut) => overlaps(cut, period))
    const bindingsOn = (network, instance) =>
      this.bindings.filter(
        (binding) =>
          binding.instance === instance && this.world.networkOf(binding.host) === network && overlaps(binding, period),
      )
    const parts = (cut, a, b) =>
      overlaps(cut, a) && overlaps(cut, b) && (cut.blocks(a.host, b.host) || cut.blocks(b.host, a.host))
    return [0, 1].some((network) => {
      const pairs = bindingsOn(network, one).flatMap((a) => bindingsOn(network, other).map((b) => [a, b]))
      return pairs.length > 0 && !pairs.some(([a, b]) => cuts.some((cut) => parts(cut, a, b)))
    })
  }

  begin(list, facts, forMs = Infinity) {
    const period = {...facts, fromMs: this.world.now, untilMs: this.world.now + forMs}
    list.push(period)
    return period
  }
}
