export type {Archive} from './archive.js'
