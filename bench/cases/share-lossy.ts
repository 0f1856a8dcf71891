import {sharingCase} from '../support/tcp-contenders.js'

export default sharingCase('A TCP flow on the same bottleneck, with 5% loss', 5)
