// One seeded run of publishing through faults, and the promises that must hold in every such run.
import {expect} from 'vitest'

import {deliveryWorld, fileOf, noise} from './support.js'

export const seeds = 300
/** Counters that some seed must raise, or the faults are too mild. */
export const rarePaths = ['subscribersResumed', 'subscribersCutOff', 'deafSubscribers', 'repeatedMessages', 'gaps']

const STEADY = 'steady'
const FAULTY = ['a', 'b', 'c']
const STEPS = 14
/** Longer than a new broker waits for the last one's publishers. */
const SETTLE_MS = 14_000

export function run(seed) {
  // The world's own numbers are drawn for every packet, so the schedule has a source to itself.
  let drawn = 0
  const random = () => noise(4, `${seed} ${drawn++}`).readUInt32BE() / 2 ** 32
  const pick = (...choices) => choices[Math.floor(random() * choices.length)]
  const attributes = {
    ack: pick('cumulative', 'cumulative', 'each'),
    'out-of-order': pick('buffer', 'buffer', 'drop'),
    replication: pick('multicast', 'multicast', 'unicast'),
    window: pick('16KiB', '256KiB', '4MiB'),
    'ack-timeout': pick('4s', '10s'),
  }
  const subscribers = [STEADY, ...FAULTY]
  const setup = {subscribers, standby: random() < 0.5, multicast: random() < 0.85, attributes}
  const net = deliveryWorld({seed, sealed: false, bytesPerSecond: 2_000_000, ...setup})
  const {world, links} = net
  const brokers = [net.broker, net.standby].filter(Boolean)
  const history = {net, publishers: [], sentAtMs: new Map(), story: [], split: false, brokerChanged: false}
  Object.assign(links.conditions, {loss: pick(0, 0.02, 0.15), duplication: pick(0, 0.05), jitterMs: pick(0, 3)})
  net.a.habits.delayMs = pick(0, 0, 5)
  if (random() < 0.3)
    net.b.habits.refuse = (text) => (text.includes('7') ? {reason: 'write-failed', error: 'full'} : undefined)

  const after = (delayMs, action) => world.clock.after(delayMs, action)
  const revive = (process, downMs) => {
    process.crash()
    after(downMs, () => process.alive || process.restart())
  }
  const victim = () => net[pick(...FAULTY)]
  const active = () => brokers.find((broker) => broker.alive && broker.role.directory.isServing()) ?? net.broker
  const faults = {
    'a subscriber restarts at once': () => revive(victim(), pick(0, 30, 300)),
    'a subscriber dies for a while': () => revive(victim(), pick(2500, 6000)),
    'a subscriber is frozen': () => victim().pause(pick(300, 3000, 7000, 13_000)),
    'a subscriber is unplugged': () => after(pick(300, 3000, 7000), links.partition([victim().host])),
    'a subscriber goes deaf': () => after(pick(500, 4000), links.cut({to: victim().host, kind: 'multicast'})),
    'the broker restarts': () => {
      history.brokerChanged = true
      revive(active(), pick(0, 100, 3000))
    },
    'the network splits': () => {
      history.split = history.brokerChanged = true
      const side = [...Object.values(net.members), ...history.publishers.map(({process}) => process)]
      after(pick(1000, 5000), links.partition(side.filter(() => random() < 0.5).map(({host}) => host)))
    },
    'a publisher dies': () => history.publishers.at(-1)?.process.crash(),
    nothing() {},
  }
  const menu = Object.keys(faults).filter((name) => name === 'nothing' || random() < 0.6)

  for (let step = 0; step < STEPS; step++) {
    const open = history.publishers.filter(({process, receipt}) => process.alive && !receipt).slice(-2)
    if (open.length === 0 || random() < 0.25) {
      const settings = {name: `p${history.publishers.length}`, require: {percent: pick(100, 100, 50)}, waitMs: 100}
      history.publishers.push(Object.assign(net.publisher(settings), settings))
      open.push(history.publishers.at(-1))
    }
    const publisher = pick(...open)
    const label = (index) => `${publisher.name}-${publisher.items.length + index}-`
    const bytes = pick(0, 200, 3000)
    const items =
      random() < 0.2
        ? [fileOf(label(0), noise(pick(0, 20_000, 200_000)))]
        : Array.from({length: pick(1, 5, 30)}, (_, index) => label(index).padEnd(bytes, '.'))
    for (const item of items) history.sentAtMs.set(item.name ?? item, world.now)
    publisher.send(items)
    world.runFor(pick(0, 2, 3, 10, 50) * random() * 2)
    const fault = pick(...menu)
    history.story.push(`${world.now.toFixed(0)} ${fault}`)
    faults[fault]()
    world.runFor(pick(0, 5, 100, 1500) * random())
  }

  world.runFor(13_000)
  links.heal()
  for (const publisher of history.publishers) if (publisher.process.alive) publisher.finish()
  world.runFor(SETTLE_MS)
  try {
    checkPromises(history)
    const fresh = net.publish(['fresh'], {name: 'fresh'})
    expect(fresh, 'a fresh publication').toMatchObject({status: 'complete', delivered: [...FAULTY, STEADY]})
  } catch (cause) {
    throw new Error(`${cause.message}\n${JSON.stringify(setup)}\n${history.story.join('\n')}`, {cause})
  }
  return rarePaths.filter((counter) => Object.values(net.members).some((member) => member.counter(counter) > 0))
}

const short = (text) => text.replace(/\.+$/, '')
const counterOf = (text) => Number(text.split('-')[1])

function checkPromises(history) {
  const {net, publishers} = history
  for (const publisher of publishers) checkReceipts(net, publisher)
  for (const name of [STEADY, ...FAULTY]) {
    for (const log of net[name].runs) checkOrder(name, log, net[name].runs)
    checkGaps(history, net[name])
  }
  if (!history.brokerChanged) checkOneOrder(net)
  if (history.split) return
  // A publisher that dies with its broker takes what only they had; a gap then is the truth.
  const orphaned =
    history.brokerChanged && publishers.some(({process, require}) => !process.alive || require.percent < 100)
  if (!orphaned) expect(net[STEADY].log.gaps, 'gaps at one that stayed up and reachable').toEqual([])
  if (net[STEADY].log.gaps.length > 0) return
  const had = new Set(net[STEADY].texts)
  for (const {items, completions} of publishers) {
    const due = completions.flatMap(({first, count, status}) =>
      status === 'complete' ? items.slice(first, first + count) : [],
    )
    expect(due.filter((text) => !had.has(text)).map(short), 'missed by one that stayed up').toEqual([])
  }
}

/** A name in `delivered` has processed the message. */
function checkReceipts(net, {completions, items, receipt}) {
  const processedBy = (name, text) => net[name].runs.some(({processed}) => processed.has(text))
  let next = 0
  for (const {first, count, delivered, missing} of completions) {
    expect(first, 'completions come in order').toBe(next)
    next += count
    for (const name of delivered) {
      const unprocessed = items.slice(first, next).filter((text) => !processedBy(name, text))
      expect(unprocessed.map(short), `said to be delivered to ${name}`).toEqual([])
    }
    for (const {name, reason} of missing) {
      if (receipt?.delivered?.includes(name)) expect(reason, `${name} is in the receipt`).toBe('pending')
      if (!receipt?.delivered?.includes(name)) continue
      expect(items.slice(first, next).every((text) => processedBy(name, text))).toBe(true)
    }
  }
  if (receipt?.status) expect(next, 'every message has a completion').toBe(receipt.messages)
}

/** No run sees a message twice or out of order, nor skips one without a gap, nor sees again unmarked. */
function checkOrder(name, log, runs) {
  const earlier = new Set(runs.slice(0, runs.indexOf(log)).flatMap(({seen}) => seen.map(({text}) => text)))
  const last = new Map()
  for (const [index, {text, publisher, redelivered}] of log.seen.entries()) {
    const before = last.get(publisher)
    last.set(publisher, {index, counter: counterOf(text)})
    if (earlier.has(text)) expect(redelivered, `${name} sees ${short(text)} again`).toBe(true)
    if (!before || counterOf(text) === before.counter + 1) continue
    expect(counterOf(text), `${name} sees ${short(text)} in order`).toBeGreaterThan(before.counter)
    expect(
      log.gaps.some(({after}) => after <= index),
      `${name} has a gap before ${short(text)}`,
    ).toBe(true)
  }
}

/** Whatever somebody got while this name's last run was subscribed, it got too, or was told of a gap. */
function checkGaps({net, sentAtMs, brokerChanged, split}, {name, runs, log}) {
  const had = new Set(runs.flatMap(({seen}) => seen.map(({text}) => text)))
  const allGaps = runs.flatMap(({gaps}) => gaps)
  for (const other of [STEADY, ...FAULTY]) {
    // What a broker sent across a split is known only for as long as a run that got it lives.
    const witnesses = split ? [net[other].log] : net[other].runs
    for (const {text, sequence} of witnesses.flatMap(({seen}) => seen)) {
      // With one broker all along, even what was sent while the name was down must be accounted for.
      if (had.has(text) || (brokerChanged && sentAtMs.get(text) < log.subscribedAtMs)) continue
      const covers = ({from, to, atMs}) =>
        brokerChanged ? atMs >= log.subscribedAtMs : from <= sequence && sequence <= (to ?? Infinity)
      expect(allGaps.some(covers), `${name} is told that it missed ${short(text)}, number ${sequence}`).toBe(true)
    }
  }
}

function checkOneOrder(net) {
  const sequences = new Map(net[STEADY].log.seen.map(({text, sequence}) => [text, sequence]))
  for (const {seen} of FAULTY.flatMap((name) => net[name].runs)) {
    // A file has its number from its beginning, and is handed over at its end.
    const numbers = seen.filter(({name}) => name === undefined).map(({sequence}) => sequence)
    expect(numbers, 'one order').toEqual(numbers.toSorted((a, b) => a - b))
    expect(
      seen.filter(({text, sequence}) => sequences.get(text) !== sequence),
      'one numbering',
    ).toEqual([])
  }
}
