export const RING_COUNTERS = {
  heartbeatsSent: 'Heartbeats sent.',
  checksStarted: 'Checks of a member begun.',
  checksAnswered: 'Checks that found the member alive.',
  deathsSent: 'DEATH reports sent.',
  viewsIssued: 'Views issued as the leader.',
  viewsFetched: 'Requests for a view that this member had missed.',
  merges: 'Other rings taken in as the leader.',
  takeovers: 'Times that this member took the lead from another.',
  ownPauses: 'Times that this process found it had been paused.',
  ringStreams: 'Streams opened for ring messages that were too large for UDP, or went unanswered there.',
  ringDialsDeferred: 'Times that a stream for ring messages had to wait for its budget.',
  ringMessagesIgnored: 'Ring messages that were stale or made no sense.',
} as const
