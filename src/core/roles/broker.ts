import {STATUS_RESPONSE} from '../wire/liveness-messages.js'
import {is} from '../wire/message.js'
import type {Summary} from '../wire/topic-admin-messages.js'
import type {Relay} from './delivery-contracts.js'
import type {Leaver} from './lifecycle.js'
import type {Membership} from './membership.js'
import {Pollster} from './pollster.js'
import {attachRegistrar} from './registrar.js'
import {attachRelay} from './relay.js'
import {SettingsKeeper, type SettingsStore} from './settings-keeper.js'
import type {Station} from './station.js'
import {attachTopicAdmin, summaries} from './topic-admin.js'
import {TopicDirectory} from './topic-directory.js'
import {TopicMonitor} from './topic-monitor.js'
import {TrafficMeter} from './traffic-meter.js'

export interface BrokerOptions {
  /** Without one, attributes and bans last only while some broker runs. */
  readonly store?: SettingsStore
}

export interface Broker extends Leaver {
  readonly directory: TopicDirectory
  readonly pollster: Pollster
  readonly relay: Relay
  /** Empty while this broker does not serve. */
  summaries(now: number): readonly Summary[]
}

export function attachBroker(
  station: Station,
  startMs: number,
  membership: Membership,
  {store}: BrokerOptions = {},
): Broker {
  const directory: TopicDirectory = new TopicDirectory(station, membership, () => keeper.current)
  // First of all listeners: a restarted subscriber's old run must be gone before the registrar admits the new one.
  membership.onChange((now) => directory.membershipChanged(now))
  const keeper = new SettingsKeeper(station, membership, store, (now) => {
    directory.settingsChanged(now)
    monitor.review(now)
  })
  const pollster: Pollster = new Pollster(station, directory, (subscription) => relay.isCutOff(subscription))
  const monitor = new TopicMonitor(station, directory, pollster)
  attachRegistrar(station, membership, directory, (now, message) => {
    if (is(message, STATUS_RESPONSE)) pollster.hear(now, message.body, 'tcp')
  })
  const relay = attachRelay(station, directory, pollster)
  const parts = {directory, keeper, monitor, relay, meter: new TrafficMeter(station, startMs, directory, relay)}
  attachTopicAdmin(station, parts)
  // Put off, so that whatever the caller attaches next hears of the start of serving.
  station.timers.at(startMs, (now) => directory.membershipChanged(now))
  return {directory, pollster, relay, summaries: (now) => summaries(now, parts), leave: (now, done) => done(now)}
}
