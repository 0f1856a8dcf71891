// Stores the messages of `muster subscribe --json` in NATS JetStream, each under the subject muster.TOPIC.
// Needs: npm install @nats-io/transport-node @nats-io/jetstream
import {Buffer} from 'node:buffer'
import {createInterface} from 'node:readline'

import {jetstreamManager} from '@nats-io/jetstream'
import {connect} from '@nats-io/transport-node'

const connection = await connect({servers: process.argv[2]})
const manager = await jetstreamManager(connection)
await manager.streams.add({name: 'muster', subjects: ['muster.>']})
const jetstream = manager.jetstream()

for await (const line of createInterface({input: process.stdin})) {
  const record = JSON.parse(line)
  if (record.type === 'message')
    await jetstream.publish(`muster.${record.topic}`, Buffer.from(record.data, record.encoding))
  // A log that lacks something must say so.
  if (record.type === 'gap') await jetstream.publish(`muster.${record.topic}.gap`, line)
}
await connection.drain()
