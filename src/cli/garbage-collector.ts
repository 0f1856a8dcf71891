import {setFlagsFromString} from 'node:v8'

/**
 * For a process that moves bulk data, where every datagram leaves short-lived buffers behind. V8 counts those against
 * the old generation's limit, and would run a full collection every 2,000 packets. Freeing them on other threads also
 * costs more than it saves. V8 reads these flags at each collection, so they may be set after its start.
 * The library never calls this, since the process is its caller's.
 */
export function tuneGarbageCollector(): void {
  setFlagsFromString('--heap-growing-percent=300 --no-parallel-scavenge --no-concurrent-array-buffer-sweeping')
}
