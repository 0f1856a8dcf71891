import type {Station} from '../../node/endpoint.js'
import type {Instance} from '../../wire/fields.js'
import {type News, type Terms, TOPIC_NEWS, TOPIC_NEWS_ACK} from '../../wire/messages/topics.js'
import type {Admission, AdmissionListener, Admissions} from '../api.js'
import {NEWS_ACK_JITTER_MS} from '../broker/feed.js'
import {TOPIC_COUNTERS} from '../counters.js'
import {topicEvent} from '../events.js'
import {TopicEvents} from '../topic-events.js'

interface Seat {
  admission: Admission
  /** Undefined until the broker has confirmed the admission. */
  nextNews: number | undefined
  acknowledging: boolean
}

/** The topics that a subscriber is admitted to: their terms, their groups and their news. */
export class Seats implements Admissions {
  private readonly seats = new Map<string, Seat>()
  private readonly events: TopicEvents
  private readonly listeners: AdmissionListener[] = []

  /** `onMissedNews`: the terms may have changed unseen. */
  constructor(
    private readonly station: Station,
    private readonly onMissedNews: (now: number) => void,
  ) {
    this.events = new TopicEvents(station)
    station.onDatagram(TOPIC_NEWS, (now, news, from) => this.read(now, news, from.instance))
  }

  admission(topic: string): Admission | undefined {
    return this.seats.get(topic)?.admission
  }

  watch(listener: AdmissionListener): void {
    this.listeners.push(listener)
  }

  take(now: number, topic: string, broker: Admission['broker'], terms: Terms): void {
    const {network, site} = this.station
    const attributes = {...terms, address: site.multicast && terms.address}
    const admission = {topic, broker, attributes}
    const seat = this.seats.get(topic)
    const before = seat?.admission
    if (attributes.address) network.join(attributes.address)
    if (before?.attributes.address) network.leave(before.attributes.address)
    if (seat && before?.broker.instance === broker.instance) seat.admission = admission
    else this.seats.set(topic, {admission, nextNews: undefined, acknowledging: false})
    for (const listener of this.listeners) listener.admitted?.(now, admission)
  }

  confirm(now: number, topic: string, terms: Terms, nextNews: number): void {
    const seat = this.seats.get(topic)
    if (!seat) return
    seat.nextNews = Math.max(seat.nextNews ?? 0, nextNews)
    const {broker, attributes} = seat.admission
    const changed =
      JSON.stringify({...terms, address: this.station.site.multicast && terms.address}) !== JSON.stringify(attributes)
    if (changed) this.take(now, topic, broker, terms)
  }

  end(now: number, topic: string, reason: 'left' | 'evicted'): void {
    const seat = this.seats.get(topic)
    if (!seat) return
    this.seats.delete(topic)
    const {address} = seat.admission.attributes
    if (address) this.station.network.leave(address)
    this.events.emit(now, topic, topicEvent(`topic-${reason}`, topic, this.station))
    for (const listener of this.listeners) listener.ended?.(now, topic, reason)
  }

  private read(now: number, {topic, oldest, first, items}: News, sender: Instance): void {
    const {station} = this
    const seat = this.seats.get(topic)
    const isNumbered = Number.isSafeInteger(first + items.length)
    if (seat?.nextNews === undefined || seat.admission.broker.instance !== sender || !isNumbered) {
      return void station.environment.counters.of(TOPIC_COUNTERS).newsIgnored++
    }
    if (seat.nextNews < oldest) {
      seat.nextNews = oldest
      this.onMissedNews(now)
    }
    for (const item of first <= seat.nextNews ? items.slice(seat.nextNews - first) : []) {
      seat.nextNews++
      if (item.type === 'terms') this.take(now, topic, seat.admission.broker, item.terms)
      else this.events.emit(now, topic, item)
    }
    if (seat.acknowledging) return
    seat.acknowledging = true
    station.timers.at(now + NEWS_ACK_JITTER_MS * station.environment.random(), () => {
      seat.acknowledging = false
      station.network.send(seat.admission.broker.address, TOPIC_NEWS_ACK, {topic, next: seat.nextNews!})
    })
  }
}
