import {pathCase} from '../support/tcp-contenders.js'

export default pathCase('A file over a path that reorders', 10, 1)
