export const TOPIC_COUNTERS = {
  registrations: 'Registrations that this broker completed.',
  joinsRefused: 'Joins refused for a ban, an eviction, an access rule or a limit.',
  evictions: 'Subscribers evicted from a topic.',
  newsResent: 'Packets of topic news sent again to one subscriber.',
  newsIgnored: 'Topic news and acknowledgements of it that fitted no current subscription.',
} as const
