export type {SharedRecord} from '../wire/messages/hosts.js'
export {keepsRecords} from './keepers.js'
export {newRecord} from './record-set.js'
export type {RecordReplicator, RecordStore} from './replicator.js'
