import {describe, expect, test} from 'vitest'

import {CongestionWindow} from '../../../src/core/delivery/broker/send/congestion/congestion-window.js'

/** A sender that always fills its window. `path` turns the packets in flight into a round trip and a share lost. */
function sender() {
  const window = new CongestionWindow()
  const state = {window, now: 0, sent: 0, cuts: 0}
  let owedLoss = 0
  state.run = (durationMs, path) => {
    for (const endMs = state.now + durationMs; state.now < endMs;) {
      const inFlight = window.allowed
      const {roundTripMs, loss = 0, runsDry = false} = path(inFlight)
      const count = Math.ceil(inFlight / 2)
      state.now += roundTripMs / 2
      const inFlightAfter = runsDry ? 0 : inFlight - count
      window.observeDelay(state.now, {sentAtMs: state.now - roundTripMs, inFlightBefore: inFlight, inFlightAfter})
      owedLoss += count * loss
      const lost = Math.floor(owedLoss)
      owedLoss -= lost
      const report = {first: state.sent, count, lost, longestRun: Math.min(1, lost)}
      state.sent += count
      if (window.observeLosses(report, state.sent + inFlightAfter)) state.cuts++
    }
    return window.size
  }
  return state
}

const link = (packetsPerMs, baseMs, loss) => (inFlight) => ({
  roundTripMs: Math.max(baseMs, inFlight / packetsPerMs),
  loss,
})

describe('the size', () => {
  test.each([
    [10, 100],
    [2, 20],
    [10, 1],
  ])('settles a little above what %d packets a ms over %d ms hold', (packetsPerMs, baseMs) => {
    const size = sender().run(10_000, link(packetsPerMs, baseMs))
    expect(size).toBeGreaterThan(packetsPerMs * baseMs)
    expect(size).toBeLessThan(packetsPerMs * (1.15 * baseMs + 3))
  })

  test.each([
    [0, 256],
    [425_984, 256],
    [8 * 1024 * 1024, 1432],
  ])('lets a busy receiver with a socket buffer of %d bytes have %d packets waiting', (bufferBytes, packets) => {
    const {window, run} = sender()
    window.receiveBufferBytes = bufferBytes
    window.setPayloadBytes(1386)
    run(100, () => ({roundTripMs: 0.1, runsDry: true}))
    const size = run(2000, () => ({roundTripMs: 30, runsDry: true}))
    expect(size / packets).toBeCloseTo(1, 1)
  })

  test('follows a link that slows down, and back', () => {
    const {run} = sender()
    run(5000, link(10, 20))
    expect(run(5000, link(2, 20))).toBeLessThan(60)
    expect(run(5000, link(10, 20))).toBeGreaterThan(200)
  })

  test('recovers on a route that has become longer', () => {
    const {run} = sender()
    run(5000, link(5, 10))
    expect(run(40_000, link(5, 60))).toBeGreaterThan(300)
  })

  test.each([
    [1400, 256],
    [9000, 40],
  ])('lets a busy host queue no more packets of %d bytes than a stock buffer takes', (bytes, packets) => {
    const {run, window} = sender()
    window.setPayloadBytes(bytes)
    run(1, () => ({roundTripMs: 0.01}))
    expect(run(3000, () => ({roundTripMs: 10, runsDry: true}))).toBe(packets)
  })
})

describe('loss', () => {
  test.each([0.01, 0.05, 0.2])('of %d that no cut lessens leaves the size as it was', (loss) => {
    const state = sender()
    expect(state.run(10_000, link(10, 50, loss))).toBeGreaterThan(500)
    expect(state.cuts).toBeLessThanOrEqual(2)
    expect(state.window.loss).toBeCloseTo(loss, 2)
  })

  test('that begins at some size keeps the window near that size', () => {
    const {run} = sender()
    const policer = (inFlight) => ({roundTripMs: 50, loss: Math.max(0, 1 - 300 / inFlight)})
    run(5000, policer)
    const sizes = Array.from({length: 100}, () => run(100, policer))
    expect(Math.min(...sizes)).toBeGreaterThan(140)
    expect(Math.max(...sizes)).toBeLessThan(350)
  })

  test('of half is never called random', () => {
    expect(sender().run(20_000, link(10, 10, 0.5))).toBe(8)
  })

  test('in a run cuts once for what was in flight, and is retracted if it was reordering', () => {
    const window = new CongestionWindow()
    expect(window.observeLosses({first: 0, count: 20, lost: 5, longestRun: 5}, 64)).toBe(true)
    expect(window.observeLosses({first: 20, count: 20, lost: 5, longestRun: 5}, 64)).toBe(false)
    expect(window.size).toBe(44)
    window.retractLoss()
    expect(window.size).toBe(64)
  })
})
