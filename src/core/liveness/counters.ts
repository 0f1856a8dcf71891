export const POLL_COUNTERS = {
  polls: 'Liveness polls begun, periodic ones and probes.',
  pollRequests: 'STATUS_REQUESTs sent in packets of their own.',
  pollsPiggybacked: 'STATUS_REQUESTs that rode inside a publication.',
  pollRetries: 'Times that a poll heard too few and asked again.',
  pollEscalations: 'Polls that asked for TCP because UDP brought nothing.',
  pollsUnanswered: 'Polls that nobody answered.',
  responsesReceived: 'STATUS_RESPONSEs received, also after their poll had its quorum.',
  claimsReceived: 'RESPONSE_CLAIMs that the broker heard.',
  answersIgnored: 'Claims and responses to a finished poll, or from somebody not registered.',
} as const

export const RESPONDER_COUNTERS = {
  responsesSent: 'STATUS_RESPONSEs sent.',
  responsesSuppressed: 'Requests dropped because enough others had claimed them.',
  claimsSent: 'RESPONSE_CLAIMs sent.',
  requestsIgnored: 'STATUS_REQUESTs that were repeated, out of date, or not for this subscriber.',
} as const
