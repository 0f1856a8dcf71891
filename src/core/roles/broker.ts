import type {Relay} from '../delivery/api.js'
import {attachRelay} from '../delivery/broker/relay.js'
import {TrafficMeter} from '../delivery/broker/traffic-meter.js'
import {Pollster} from '../liveness/poller.js'
import {TopicMonitor} from '../liveness/topic-monitor.js'
import type {Membership} from '../membership/api.js'
import type {Station} from '../node/endpoint.js'
import type {Leaver} from '../node/lifecycle.js'
import {TopicDirectory} from '../topics/broker/directory.js'
import {attachRegistrar} from '../topics/broker/registration-server.js'
import {SettingsKeeper, type SettingsStore} from '../topics/broker/settings-replicator.js'
import {is} from '../wire/message.js'
import {STATUS_RESPONSE} from '../wire/messages/liveness.js'
import type {Summary} from '../wire/messages/topic-admin.js'
import {attachTopicAdmin, summaries} from './topic-admin.js'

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
