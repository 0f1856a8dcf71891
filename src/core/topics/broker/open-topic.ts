import type {Stream} from '../../io.js'
import type {Instance} from '../../wire/fields.js'
import type {DeliveryPolicy, Subscription} from '../api.js'
import {type FeedSink, TopicFeed} from './feed.js'

/** One instance of a subscriber, as the broker knows it across its topics. */
export interface RegisteredSubscriber {
  readonly name: string
  readonly instance: Instance
  readonly subscriptions: Map<string, Subscription>
  keepConnection: boolean
  stream: Stream | undefined
}

/** A topic that has subscribers. */
export class OpenTopic {
  readonly feed: TopicFeed
  primary: Subscription | undefined
  listeningOn: DeliveryPolicy['address']
  lastPublishedMs = -Infinity
  /** In order of registration; the value says whether it is leaving. */
  private readonly members = new Map<Subscription, boolean>()
  private staying: readonly Subscription[] | undefined

  constructor(
    readonly topic: string,
    public attributes: DeliveryPolicy,
    firstNews: number,
    send: FeedSink['send'],
  ) {
    this.feed = new TopicFeed(topic, firstNews, {group: () => this.pollAddress(), send})
  }

  get size(): number {
    return this.members.size
  }

  /** The group, unless the topic keeps away from multicast. */
  pollAddress(): DeliveryPolicy['address'] {
    return this.attributes.replication === 'multicast' ? this.attributes.address : undefined
  }

  subscribers(): readonly Subscription[] {
    return (this.staying ??= [...this.members].flatMap(([subscription, leaving]) => (leaving ? [] : [subscription])))
  }

  isStaying(subscription: Subscription): boolean {
    return this.members.get(subscription) === false
  }

  add(subscription: Subscription): void {
    this.members.set(subscription, false)
    this.staying = undefined
    this.feed.addReader(subscription.instance, subscription.address, subscription.joinedGroup)
  }

  markLeaving(subscription: Subscription): void {
    this.members.set(subscription, true)
    this.staying = undefined
  }

  remove(subscription: Subscription): void {
    this.members.delete(subscription)
    this.staying = undefined
    this.feed.removeReader(subscription.instance)
  }
}
