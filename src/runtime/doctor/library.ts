export type {Finding} from '../../core/diagnosis/evidence.js'
export {diagnose, type Diagnosis, type DoctorOptions, type MemberDiagnosis, type PathState} from './doctor.js'
