export const WIRE_COUNTERS = {
  packetsSent: 'Datagrams sent.',
  bytesSent: 'Bytes sent in datagrams.',
  packetsReceived: 'Datagrams accepted.',
  packetsSegmented: 'Datagrams that the kernel cut from larger sends (segmentation offload).',
  packetsJoined: 'Datagrams that the kernel joined to the one before them (receive offload).',
  sendErrors: 'Datagrams that the kernel refused to send.',
  streamsRefused: 'Incoming streams closed for a failed or slow handshake, or over a limit.',
} as const

/** Input that was thrown away, by reason. */
export const DROP_COUNTERS = {
  malformed: 'Too short, or not what its type requires.',
  otherCluster: 'Meant for another cluster, or not from muster.',
  wrongVersion: 'Of another wire version.',
  wrongKey: 'Sealed under a key that this process lacks.',
  forged: 'The seal did not hold.',
  replayed: 'Seen before, or too old to tell.',
  unknownType: 'Of a type that this process does not know.',
} as const

export type DropReason = keyof typeof DROP_COUNTERS
