import type {Snapshot} from '../../runtime/dashboard/snapshot.js'
import {maskTopicList} from '../format-topics.js'
import {stabilize} from '../stable.js'

/** For `--stable`. Races decide who leads, who answers, and the order in which members saw each other join. */
export function maskSnapshot({memberList, topics, events, ...rest}: Snapshot): Snapshot {
  const maskedTopics = topics.value && maskTopicList({broker: '', topics: topics.value}).topics
  return stabilize({
    ...rest,
    memberList: {...memberList, value: memberList.value && {...memberList.value, from: '*', leader: '*'}},
    topics: {...topics, value: maskedTopics?.map((topic) => ({...topic, rates: []}))},
    events: events.filter(({type}) => ['failed', 'left', 'stalled', 'recovered', 'restarted'].includes(type)),
  })
}
