// What must happen before the rest of the program is even loaded.
import {noteInheritedDescriptors} from '../runtime/process/descriptors.js'
import {lendVariables} from './lent-variables.js'

// Without a listener, Node answers this signal by opening its debugger to every user of the host.
process.on('SIGUSR1', () => {})
if (process.argv.includes('--')) noteInheritedDescriptors()
lendVariables()
