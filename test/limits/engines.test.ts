import {ENGINE_CASES} from './engine-cases.js'
import {testLimits} from './harness.js'

testLimits(ENGINE_CASES)
