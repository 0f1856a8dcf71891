export type {Profile, Timing} from '../../core/ring/timing.js'
export {startAgent} from './agent.js'
export {events, type EventsOptions, followEvents, type FollowOptions} from './events.js'
export {
  injectClear,
  injectCrash,
  type Injection,
  injectLoss,
  type InjectOptions,
  injectPartition,
  injectPause,
} from './inject.js'
export {injectRestart, type InjectRestartOptions, type RestartReport} from './inject-restart.js'
export {forget, members, type MembersOptions} from './members.js'
export type {DepartedMember, ListedMember, MemberList, MembersReport, MissingMember} from './members-report.js'
export {type MemberProbe, probeMember, type ProbeMemberOptions} from './probe-member.js'
