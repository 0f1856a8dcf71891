import {COMMAND_CASES} from '../limits/command-cases.js'
import {testLimits} from '../limits/harness.js'
import {RUNTIME_CASES} from '../limits/runtime-cases.js'

testLimits(COMMAND_CASES)
testLimits(RUNTIME_CASES)
