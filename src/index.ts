export {type Failure, MusterError} from './core/errors.js'
