// Loaded into a member with `node --expose-gc --import`: SIGUSR2 prints what it holds once garbage is collected.
import {createHook} from 'node:async_hooks'
import {readdirSync} from 'node:fs'

const timers = new Set()
createHook({
  init: (id, type) => type === 'Timeout' && timers.add(id),
  destroy: (id) => timers.delete(id),
}).enable()

process.on('SIGUSR2', () => {
  globalThis.gc()
  globalThis.gc()
  const {heapUsed, arrayBuffers, rss} = process.memoryUsage()
  const vitals = {
    heapBytes: heapUsed + arrayBuffers,
    rssBytes: rss,
    files: readdirSync('/proc/self/fd').length,
    timers: timers.size,
  }
  console.error(`vitals ${JSON.stringify(vitals)}`)
})
