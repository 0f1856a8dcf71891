import {type Failure, MusterError} from '../../errors.js'
import type {Stream} from '../../io.js'
import type {Membership, Peer} from '../../membership/api.js'
import type {Endpoint} from '../../node/endpoint.js'
import type {Leaver, Lifecycle} from '../../node/lifecycle.js'
import type {Cancel} from '../../node/timers.js'
import {LEVEL} from '../../wire/levels.js'
import type {Address} from '../../wire/address.js'
import {is, type Message} from '../../wire/message.js'
import {REFUSED} from '../../wire/messages/general.js'
import {ACCEPT, ADMITTED, LEAVE, LEAVING, LEFT, OFFER, REGISTER, REGISTER_AGAIN} from '../../wire/messages/topics.js'
import type {Admission} from '../api.js'
import {Subscriptions, type SubscriptionsEndpoint} from './subscriptions.js'

const ATTEMPT_MS = 4000
const FIRST_RETRY_MS = 50
const LAST_RETRY_MS = 2000
const WARN_AFTER_MS = 2000
/** A broker that does not even note a goodbye is not waited for. */
const LEAVE_NOTED_MS = 1000
const LEAVE_FINISHED_MS = 60_000

export interface RegistrationOptions {
  readonly topics: readonly string[]
  readonly keepConnection?: boolean
  /** False for a default name with a number appended. A function, where that is known only once the name is final. */
  readonly resumable?: boolean | (() => boolean)
  /** Registers as if it had joined long ago, so that a simulated crowd need not be told of every join. */
  readonly established?: boolean
  /** Once for each topic in a run, when a broker first counts this subscriber in. */
  onSubscribed?(topic: string): void
}

/** Keeps a subscriber registered with whichever broker is the active one. */
export class RegistrationClient implements Leaver {
  readonly subscriptions: Subscriptions
  /** The connection that stays open after a registration, if the broker wants it. */
  kept: Stream | undefined
  leaving = false
  onKept: (now: number, message: Message) => void = () => {}

  private topics: string[]
  private broker: Admission['broker'] | undefined
  private brokerAddress: Address | undefined
  private attempt: Stream | undefined
  private cancelTimer: Cancel | undefined
  private refusal: Failure | undefined
  private cancelWarning: Cancel | undefined
  private abandonLeave: ((now: number) => void) | undefined
  private retryWaitMs = FIRST_RETRY_MS
  private returning: boolean
  private idle = true

  constructor(
    private readonly endpoint: SubscriptionsEndpoint & Pick<Endpoint, 'onNetworkChange' | 'warn'>,
    startMs: number,
    private readonly membership: Membership,
    private readonly lifecycle: Lifecycle,
    private readonly options: RegistrationOptions,
  ) {
    this.topics = [...new Set(options.topics)]
    this.returning = options.established ?? false
    this.subscriptions = new Subscriptions(endpoint, (now) => this.registerSoon(now))
    endpoint.onDatagram(
      REGISTER_AGAIN,
      (now, _, from) => from.instance === this.broker?.instance && this.registerSoon(now),
    )
    membership.onChange((now) => this.followBroker(now))
    endpoint.onNetworkChange((now) => this.leaving || this.registerAfresh(now))
    membership.advertise(startMs, {topics: this.topics})
    this.warnLater(startMs)
    endpoint.timers.at(startMs, (now) => this.followBroker(now))
  }

  leave(startMs: number, done: (now: number) => void): void {
    const {endpoint, broker} = this
    this.leaving = true
    this.hangUp()
    this.cancelWarning?.()
    const endSubscriptions = (now: number): void => {
      for (const topic of this.topics) this.subscriptions.end(now, topic, 'left')
      done(now)
    }
    if (!broker || !this.topics.some((topic) => this.subscriptions.admission(topic))) return endSubscriptions(startMs)
    const finish = (now: number): void => {
      this.cancelTimer?.()
      stream.close()
      this.abandonLeave = undefined
      endSubscriptions(now)
    }
    const allow = (untilMs: number): void => {
      this.cancelTimer?.()
      this.cancelTimer = endpoint.timers.at(untilMs, finish)
    }
    const stream = endpoint.network.connect(broker.address, {
      message(now, message) {
        if (is(message, LEAVING)) allow(now + LEAVE_FINISHED_MS)
        else if (is(message, LEFT)) finish(now)
      },
      closed: finish,
    })
    this.abandonLeave = finish
    allow(startMs + LEAVE_NOTED_MS)
    stream.send(LEAVE, {instance: endpoint.instance})
  }

  private followBroker(now: number): void {
    const active = this.membership.isSettled() ? this.membership.activeBroker() : undefined
    const hasMoved = active?.address !== this.brokerAddress
    this.brokerAddress = active?.address
    if (active?.instance === this.broker?.instance) return void (hasMoved && !this.leaving && this.registerAfresh(now))
    if (this.leaving) return this.abandonLeave?.(now)
    this.broker = active && following(this.membership, active)
    this.registerAfresh(now)
  }

  private registerAfresh(now: number): void {
    this.hangUp()
    this.warnLater(now)
    this.retryWaitMs = FIRST_RETRY_MS
    this.register(now)
  }

  private registerSoon(now: number): void {
    if (this.idle) this.retry(now)
  }

  private retry(now: number): void {
    if (this.leaving) return
    this.attempt?.close()
    this.attempt = undefined
    this.cancelTimer?.()
    this.idle = false
    const waitMs = this.retryWaitMs * (0.5 + this.endpoint.environment.random() / 2)
    this.retryWaitMs = Math.min(LAST_RETRY_MS, 2 * this.retryWaitMs)
    this.cancelTimer = this.endpoint.timers.at(now + waitMs, (at) => this.register(at))
  }

  private register(startMs: number): void {
    const {endpoint, broker, options} = this
    this.idle = !broker
    if (!broker) return
    this.cancelTimer = endpoint.timers.at(startMs + ATTEMPT_MS, (now) => this.retry(now))
    const stream: Stream = endpoint.network.connect(broker.address, {
      message: (now, message) =>
        stream === this.kept ? this.onKept(now, message) : this.proceed(now, broker, stream, message),
      closed: (now) => {
        if (stream !== this.kept) return this.retry(now)
        this.kept = undefined
        this.registerSoon(now)
      },
    })
    this.attempt = stream
    stream.send(REGISTER, {
      name: endpoint.name,
      instance: endpoint.instance,
      topics: this.topics,
      multicast: endpoint.clusterConfig.multicast !== undefined,
      maxBodyBytes: endpoint.network.maxBodyBytes,
      resumable: typeof options.resumable === 'function' ? options.resumable() : (options.resumable ?? true),
      keepConnection: options.keepConnection ?? false,
      returning: this.returning,
      level: LEVEL,
    })
  }

  private proceed(now: number, broker: Admission['broker'], stream: Stream, message: Message): void {
    const wanted = ({topic}: {topic: string}): boolean => this.topics.includes(topic)
    this.refusal = is(message, REFUSED) ? message.body : undefined
    if (is(message, OFFER)) {
      if (!this.survives(now, message.body.refusals.filter(wanted))) return
      for (const {topic, terms} of message.body.granted.filter(wanted))
        this.subscriptions.take(now, topic, broker, terms)
      stream.send(ACCEPT, {})
    } else if (is(message, ADMITTED)) {
      const {granted, refusals, keep} = message.body
      if (!this.survives(now, refusals.filter(wanted))) return
      this.attempt = undefined
      this.hangUp()
      if (keep) this.kept = stream
      else stream.close()
      this.cancelWarning?.()
      this.cancelWarning = undefined
      this.retryWaitMs = FIRST_RETRY_MS
      for (const {topic, terms, nextNews} of granted) this.subscriptions.confirm(now, topic, terms, nextNews)
      if (!this.returning) for (const topic of this.topics) this.options.onSubscribed?.(topic)
      this.returning = true
    }
  }

  /** A run that has had its topics carries on with those that it may keep. */
  private survives(now: number, refusals: readonly {topic: string; failure: Failure}[]): boolean {
    const [first] = refusals
    if (!first) return true
    if (this.returning) for (const {topic} of refusals) this.subscriptions.end(now, topic, 'evicted')
    this.topics = this.returning ? this.topics.filter((it) => !refusals.some(({topic}) => topic === it)) : []
    this.membership.advertise(now, {topics: this.topics})
    if (this.topics.length > 0) {
      for (const {failure} of refusals) this.endpoint.environment.output.warning(failure)
      return true
    }
    this.leaving = true
    this.hangUp()
    this.cancelWarning?.()
    this.lifecycle.exit(MusterError.from(first.failure))
    return false
  }

  private hangUp(): void {
    this.cancelTimer?.()
    this.attempt?.close()
    this.kept?.close()
    this.attempt = this.kept = undefined
    this.idle = true
  }

  private warnLater(now: number): void {
    this.cancelWarning ??= this.endpoint.timers.at(now + WARN_AFTER_MS, () => {
      if (!this.broker)
        return this.endpoint.warn('NO_BROKER', 'Waiting for a broker.', 'Start one with `muster broker`.')
      if (this.refusal?.code === 'LIMIT_EXCEEDED') return this.endpoint.environment.output.warning(this.refusal)
      const message = `Still trying to register with the broker at ${this.broker.address}.`
      this.endpoint.warn('NOT_REGISTERED', message, 'Check that its TCP port is open; `muster doctor` tests each path.')
    })
  }
}

/** A broker's run, at whichever address the view gives for it. */
function following(membership: Membership, {name, instance, address, level}: Peer): Admission['broker'] {
  return {
    instance,
    level,
    get address() {
      const listed = membership.member(name)
      return listed?.instance === instance ? (address = listed.address) : address
    },
  }
}
