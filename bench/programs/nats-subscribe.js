// Writes each message as a line to a file, and prints a line after every `count` messages. See nats-publish.js.
import {openSync, writeSync} from 'node:fs'
import {connect} from 'node:net'

const [server, path, count] = process.argv.slice(2)
const file = openSync(path, 'a')
const socket = connect(4222, server).setEncoding('latin1')
socket.write('CONNECT {"verbose":false}\r\nSUB bench 1\r\nPING\r\n')
let rest = ''
let received = 0
let payloadIsNext = false
socket.on('data', (block) => {
  // The benchmark's payloads hold no line break.
  const lines = (rest + block).split('\r\n')
  rest = lines.pop()
  let output = ''
  for (const line of lines) {
    if (payloadIsNext) {
      output += `${line}\n`
      received++
    } else if (line === 'PING') socket.write('PONG\r\n')
    else if (line === 'PONG') console.log('ready')
    payloadIsNext = !payloadIsNext && line.startsWith('MSG ')
  }
  writeSync(file, output, null, 'latin1')
  if (received > 0 && output && received % Number(count) === 0) console.log(`received ${received}`)
})
