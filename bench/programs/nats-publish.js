// Publishes each line of a file. It speaks the NATS protocol itself, in large writes, so that no client library slows the peer.
import {once} from 'node:events'
import {createReadStream} from 'node:fs'
import {connect} from 'node:net'

const [server, file] = process.argv.slice(2)
const socket = connect(4222, server).resume()
socket.write('CONNECT {"verbose":false}\r\n')
let rest = ''
for await (const block of createReadStream(file, {encoding: 'latin1'})) {
  const lines = (rest + block).split('\n')
  rest = lines.pop()
  const batch = lines.map((line) => `PUB bench ${line.length}\r\n${line}\r\n`).join('')
  if (!socket.write(batch, 'latin1')) await once(socket, 'drain')
}
socket.end()
