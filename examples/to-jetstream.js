// Stores the messages of `muster subscribe --json` in NATS JetStream, each under the subject muster.TOPIC.
// Needs: npm install @nats-io/transport-node @nats-io/jetstream
import {Buffer} from 'node:buffer'
import {createInterface} from 'node:readline'

import {JetStreamApiCodes, jetstreamManager} from '@nats-io/jetstream'
import {connect, headers} from '@nats-io/transport-node'

const HEADER_BYTES = 128

const connection = await connect({servers: process.argv[2]})
const manager = await jetstreamManager(connection)
// A stream that exists keeps its settings, such as its retention.
const {config} = await manager.streams.info('muster').catch((error) => {
  if (error.code !== JetStreamApiCodes.StreamNotFound) throw error
  return manager.streams.add({name: 'muster', subjects: ['muster.>']})
})
const largest = Math.min(connection.info.max_payload, config.max_msg_size > 0 ? config.max_msg_size : Infinity)
const jetstream = manager.jetstream()

/** One that is too large for NATS goes in parts, each with a header such as `Muster-Part: 2/3`. */
async function store(subject, data) {
  if (data.length <= largest) return jetstream.publish(subject, data)
  const partBytes = largest - HEADER_BYTES
  const parts = Math.ceil(data.length / partBytes)
  for (let part = 1; part <= parts; part++) {
    const head = headers()
    head.set('Muster-Part', `${part}/${parts}`)
    await jetstream.publish(`${subject}.part`, data.subarray((part - 1) * partBytes, part * partBytes), {headers: head})
  }
}

for await (const line of createInterface({input: process.stdin})) {
  const record = JSON.parse(line)
  if (record.type === 'message') await store(`muster.${record.topic}`, Buffer.from(record.data, record.encoding))
  // A log that lacks something must say so.
  if (record.type === 'gap') await jetstream.publish(`muster.${record.topic}.gap`, line)
}
await connection.drain()
