import type {Counts} from '../counters.js'
import {MusterError} from '../errors.js'
import type {Tickable} from '../io.js'
import {LIMITS} from '../limits.js'
import {byName} from '../names.js'
import {type Endpoint, IGNORE} from '../node/endpoint.js'
import type {Done} from '../node/rpc.js'
import type {Piggyback, Subscription, TopicDirectory} from '../topics/api.js'
import {
  type Answer,
  type PollResult,
  type ProbeQuestion,
  RESPONSE_CLAIM,
  STATUS_REQUEST,
  STATUS_RESPONSE,
  type StatusRequest,
} from '../wire/messages/liveness.js'
import {POLL_COUNTERS} from './counters.js'
import {Poll, type PollTarget} from './poll.js'

export interface PollOrder extends ProbeQuestion {
  /** While publications come at least this often, the request waits this long for one to ride in. */
  readonly piggybackWithinMs: number
}

/** Runs the broker's polls. */
export class Poller implements Tickable, Piggyback {
  private readonly polls = new Map<number, {readonly poll: Poll; readonly done: Done<PollResult>}>()
  private readonly counts: Counts<typeof POLL_COUNTERS>
  private begun = 0

  constructor(
    private readonly endpoint: Endpoint,
    private readonly directory: TopicDirectory,
    private readonly isOutOfReach: (subscription: Subscription) => boolean,
  ) {
    this.counts = endpoint.environment.counters.of(POLL_COUNTERS)
    endpoint.add(this)
    endpoint.onDatagram(RESPONSE_CLAIM, (now, answer) => this.hear(now, answer, 'claim'))
    endpoint.onDatagram(STATUS_RESPONSE, (now, answer) => this.hear(now, answer, 'udp'))
    endpoint.onStream(STATUS_RESPONSE, (now, answer, stream) => {
      this.hear(now, answer, 'tcp')
      stream.close()
      return IGNORE
    })
    directory.watch({
      gone: (now, subscription, reason) => this.depart(now, subscription, reason),
      servingChanged: (now) => directory.isServing() || this.abandon(now),
    })
  }

  get running(): number {
    return this.polls.size
  }

  poll(now: number, order: PollOrder, done: Done<PollResult>): void {
    const {directory, endpoint} = this
    const {topic, rollCall, timeoutMs, piggybackWithinMs} = order
    if (this.polls.size >= LIMITS.concurrentPolls) {
      const message = `${endpoint.name} is running ${LIMITS.concurrentPolls} polls, which is the limit.`
      return done(now, new MusterError('LIMIT_EXCEEDED', message, ['Probe less often, or with a shorter --timeout.']))
    }
    const attributes = directory.settings().attributes(topic)
    const group = directory.openTopics.get(topic)
    const primary = attributes.poll === 'primary' && !rollCall ? group?.primary : undefined
    const flowing = group && now - group.lastPublishedMs <= piggybackWithinMs
    if (group) directory.openTopics.listen(group, true)
    const plan = {
      id: (this.begun = (this.begun + 1) >>> 0),
      topic,
      quorum: Math.max(order.quorum ?? attributes.quorum, order.atLeast),
      rollCall,
      timeoutMs,
      windowMs: attributes['poll-window'],
      escalateAfterMs: attributes['escalate-after'],
      tcp: attributes.response === 'tcp',
      atOnce: attributes.connected === 'at-once',
      primary: primary && group?.isStaying(primary) ? primary : undefined,
      multicast: group?.pollAddress() !== undefined,
      piggybackWithinMs: flowing ? piggybackWithinMs : 0,
    }
    const absent = rollCall ? directory.absent(topic).map((name) => ({name, reason: 'absent' as const})) : []
    const poll = new Poll(now, plan, () => endpoint.environment.random(), this.counts, {
      listeners: () => directory.subscribers(topic),
      toGroup: (request) => this.toGroup(request),
      toOne: (listener, request) => this.toOne(listener, request),
      finished: (at, result, successor) => {
        this.polls.delete(plan.id)
        const heir = successor && this.subscriptionOf(successor, topic)
        if (heir && directory.openTopics.get(topic)?.primary === primary) directory.appoint(at, heir)
        const missing = [...result.missing, ...absent].sort(byName)
        done(at, {...result, quorum: result.quorum + absent.length, missing})
      },
    })
    this.polls.set(plan.id, {poll, done})
  }

  hear(now: number, answer: Answer, kind: 'claim' | 'udp' | 'tcp'): void {
    this.counts[kind === 'claim' ? 'claimsReceived' : 'responsesReceived']++
    const poll = answer.broker === this.endpoint.instance ? this.polls.get(answer.poll)?.poll : undefined
    const subscription = poll && this.subscriptionOf(answer, poll.plan.topic)
    // One that is cut off or lagging may still answer, but no message would reach it soon.
    if (subscription && !this.isOutOfReach(subscription)) poll.answer(now, subscription, answer.attempt, kind)
    else this.counts.answersIgnored++
  }

  take(now: number, topic: string): Uint8Array | undefined {
    const group = this.directory.openTopics.get(topic)
    if (!group) return undefined
    group.lastPublishedMs = now
    let polling = false
    for (const {poll} of this.polls.values()) {
      if (poll.plan.topic !== topic) continue
      polling = true
      const request = poll.takePiggyback(now)
      if (!request) continue
      this.counts.pollsPiggybacked++
      return STATUS_REQUEST.encode({...request, topic: ''})
    }
    // Between polls the broker would hear only its own data, at the cost of one more subscriber.
    if (!polling) this.directory.openTopics.listen(group, false)
    return undefined
  }

  tick(now: number): void {
    for (const {poll} of this.polls.values()) if (poll.nextDeadline() <= now) poll.tick(now)
  }

  nextDeadline(): number {
    let earliest = Infinity
    for (const {poll} of this.polls.values()) earliest = Math.min(earliest, poll.nextDeadline())
    return earliest
  }

  private subscriptionOf({instance}: Pick<PollTarget, 'instance'>, topic: string): Subscription | undefined {
    return this.directory.registered(instance)?.subscriptions.get(topic)
  }

  private toGroup(request: StatusRequest): void {
    const address = this.directory.openTopics.get(request.topic)?.pollAddress()
    if (!address) return
    this.counts.pollRequests++
    this.endpoint.network.send(address, STATUS_REQUEST, request)
  }

  private toOne(listener: PollTarget, request: StatusRequest): void {
    const subscription = this.subscriptionOf(listener, request.topic)
    if (!subscription) return
    const stream = this.directory.registered(listener.instance)?.stream
    this.counts.pollRequests++
    // Later attempts take turns, since either path may be the broken one.
    if (!stream || request.attempt % 2 === 0) this.endpoint.network.send(subscription.address, STATUS_REQUEST, request)
    else if (!stream.send(STATUS_REQUEST, request)) this.directory.disconnect(listener.instance)
  }

  private depart(now: number, subscription: Subscription, reason: string): void {
    const {topic} = subscription
    for (const {poll} of this.polls.values()) {
      if (poll.plan.topic !== topic) continue
      poll.depart(now, subscription, reason === 'left' || reason === 'evicted' ? 'left' : 'failed')
    }
  }

  private abandon(now: number): void {
    const message = `${this.endpoint.name} stopped being the active broker during the poll.`
    const abandoned = [...this.polls.values()]
    this.polls.clear()
    for (const {done} of abandoned) done(now, new MusterError('NOT_SERVED', message, ['Try again.']))
  }
}
