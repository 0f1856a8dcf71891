// Loaded with `node --import`: leaks as many bytes each second as LEAK_BYTES says.
import {Buffer} from 'node:buffer'
import {setInterval} from 'node:timers'

const leaked = []
setInterval(() => leaked.push(Buffer.alloc(Number(process.env.LEAK_BYTES), 'x').toString('latin1')), 1000).unref()
