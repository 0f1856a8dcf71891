export {evictSubscriber, getTopic, listTopics, setTopic, unbanSubscriber} from './admin.js'
export type {Eviction, TopicDetails, TopicList, TopicOptions, TopicSummary, Unbanning} from './admin.js'
export {startBroker} from './broker.js'
export {probe, type ProbeOptions, type ProbeReport} from './probe.js'
