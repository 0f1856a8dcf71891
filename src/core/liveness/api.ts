export type {TopicMonitor} from './topic-monitor.js'
