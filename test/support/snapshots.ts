// Snapshots of made-up clusters, for drawing the dashboard without sockets.
export const member = (name, more = {}) => ({
  name,
  role: 'subscriber',
  instance: Buffer.from(name.padEnd(16, '.')).toString('hex').slice(0, 32),
  address: '198.18.0.1:7421',
  adapters: [{name: 'eth0', address: '198.18.0.1:7421', up: true}],
  tags: {zone: 'east'},
  topics: ['deploys'],
  keys: ['0badcafe'],
  restarts: 0,
  restartsAgoMs: [],
  agoMs: 4000,
  ...('cause' in more || {state: 'alive', uptimeMs: 3_600_000}),
  ...more,
})

export function healthy(size = 3) {
  const names = Array.from({length: size - 1}, (_, index) => `web-${index + 1}`)
  const members = [member('broker', {role: 'broker', topics: []}), ...names.map((name) => member(name))]
  const topic = {
    topic: 'deploys',
    address: '239.255.80.1:7420',
    status: 'live',
    subscribers: names.map((name) => ({name, connected: false, lagBytes: 0, loss: 0})),
    quorum: 1,
    absent: [],
    cutOff: [],
    primary: 'web-1',
    lastPoll: {agoMs: 2000, quorum: 1, responders: 1, elapsedMs: 40},
    messages: 12,
    bytes: 4096,
    bytesPerSecond: 2048,
    rates: [0, 512, 1024, 4096, 2048],
  }
  const memberList = {from: 'broker', leader: 'broker', broker: 'broker', view: {number: 7}, members, departed: []}
  return {
    cluster: 'prod',
    memberList: {value: memberList, agoMs: 0},
    missing: [],
    topics: {value: [topic], agoMs: 0},
    roster: {value: {from: 'broker', working: members, listening: members.slice(1)}, agoMs: 0},
    events: [],
  }
}

/** web-2 has just restarted, web-1 lags and db has crashed. */
export function troubled(size = 3) {
  const snapshot = healthy(size)
  Object.assign(snapshot.memberList.value.members[2], {restarts: 1, restartsAgoMs: [2000], uptimeMs: 2000})
  Object.assign(snapshot.topics.value[0].subscribers[0], {lagBytes: 70_000, loss: 0.04})
  snapshot.memberList.value.departed.push(member('db', {role: 'agent', topics: [], cause: 'crashed'}))
  // Without a zone, so that it reads the same everywhere.
  const event = {time: '2030-01-01T12:00:00', instance: 'b'.repeat(32), previousInstance: 'a'.repeat(32)}
  snapshot.events = [
    {...event, id: '2', type: 'restarted', member: 'web-2', quick: true, detectedBy: 'proclaim'},
    {...event, id: '1', type: 'failed', member: 'db', cause: 'crashed'},
  ]
  return snapshot
}
