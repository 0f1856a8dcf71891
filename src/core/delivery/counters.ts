import type {Counts} from '../counters.js'

export const RELAY_COUNTERS = {
  messagesLaunched: 'Messages and files that this broker has sent on.',
  dataPackets: 'Data packets sent for the first time, by multicast or to one subscriber.',
  slicePackets: 'Those of them that were slices of a block under one seal.',
  repairPackets: 'Repair packets sent.',
  packetsRepaired: 'Lost packets that those repairs carried; one XOR repair carries several.',
  naksReceived: 'Acknowledgements that named missing packets.',
  ackPolls: 'Requests for an overdue acknowledgement, by multicast.',
  ackChases: 'Requests for an overdue acknowledgement, by unicast.',
  congestionEvents: 'Times that a pattern of loss slowed the stream to a subscriber.',
  subscribersCutOff: 'Subscribers cut off for making no progress, falling too far behind, or holding up the others.',
  subscribersBypassed: 'Times that a stream stopped waiting for a slow subscriber, and ran ahead of it.',
  subscribersResumed: 'Restarted subscribers that took up where their last instance had stopped.',
  deafSubscribers: 'Times that a subscriber stopped hearing multicast and was served by unicast.',
  senselessFeedback: 'Acknowledgements and publisher messages that were late, or fitted nothing known.',
} as const
export type RelayCounts = Counts<typeof RELAY_COUNTERS>

export const RECEPTION_COUNTERS = {
  messagesDelivered: 'Messages and files handed to the consumer.',
  repeatedMessages: 'Messages that a publisher sent again, and that were not handed over twice.',
  duplicatePackets: 'Data packets dropped because they had arrived before.',
  earlyPacketsDropped: 'Data packets dropped for being ahead of their turn, or beyond the window.',
  packetsRecovered: 'Lost packets rebuilt from a repair.',
  blocksSpoiled: 'Blocks whose seal did not hold, and which were fetched again.',
  forgedSlices: 'Slices of a block that the broker never sealed.',
  acksSent: 'Acknowledgements sent with nothing missing.',
  naksSent: 'Acknowledgements sent that named missing packets.',
  gaps: 'Gaps reported.',
  senselessData: 'Data that fitted no stream, or did not parse.',
} as const
export type ReceptionCounts = Counts<typeof RECEPTION_COUNTERS>
