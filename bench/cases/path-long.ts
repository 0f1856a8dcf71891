import {pathCase} from '../support/tcp-contenders.js'

export default pathCase('A file over a long path', 50, 0)
