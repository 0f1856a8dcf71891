// The least that a sealed multicast sender and its receivers must do in Node: no repair, no disk, no hash.
// Receivers report their count now and then, only so that the sender never overruns their socket buffers.
import {Buffer} from 'node:buffer'
import {createCipheriv, createDecipheriv, createSecretKey} from 'node:crypto'
import {createSocket} from 'node:dgram'
import {once} from 'node:events'

const [GROUP, PORT] = ['239.255.99.1', 9900]
const [NONCE_BYTES, TAG_BYTES] = [12, 16]
const PAYLOAD_BYTES = 1472 - NONCE_BYTES - TAG_BYTES
const KERNEL_BYTES_PER_PACKET = 2304
const key = createSecretKey(Buffer.alloc(32, 1))

const [role, address, bytes, receivers] = process.argv.slice(2)
const packets = Math.ceil(Number(bytes) / PAYLOAD_BYTES)
const lookup = (host, _options, done) => done(null, host, 4)
const socket = createSocket({type: 'udp4', lookup, recvBufferSize: 4 << 20, sendBufferSize: 4 << 20})
const listening = once(socket, 'listening')
socket.bind(PORT, role === 'send' ? address : undefined)
await listening
// The kernel frees a socket's memory in batches of a quarter.
const windowPackets = Math.floor((0.7 * socket.getRecvBufferSize()) / KERNEL_BYTES_PER_PACKET)

function send() {
  const payload = Buffer.alloc(PAYLOAD_BYTES, 7)
  const counts = new Map()
  const startMs = Number(process.hrtime.bigint()) / 1e6
  let sent = 0
  const fill = (slowest) => {
    for (; sent < Math.min(packets, slowest + windowPackets); sent++) {
      const nonce = Buffer.allocUnsafe(NONCE_BYTES).fill(0)
      nonce.writeUInt32BE(sent)
      const cipher = createCipheriv('aes-256-gcm', key, nonce)
      const body = cipher.update(payload)
      cipher.final()
      socket.send([nonce, body, cipher.getAuthTag()], PORT, GROUP)
    }
  }
  socket.setMulticastInterface(address)
  socket.setMulticastLoopback(false)
  socket.on('message', (count, from) => {
    counts.set(from.address, count.readUInt32BE())
    const slowest = counts.size < Number(receivers) ? 0 : Math.min(...counts.values())
    if (slowest < packets) return fill(slowest)
    console.log(JSON.stringify({packets, elapsedMs: Number(process.hrtime.bigint()) / 1e6 - startMs}))
    socket.close()
  })
  fill(0)
}

function receive() {
  const reportEvery = windowPackets >> 2
  const count = Buffer.alloc(4)
  let received = 0
  socket.addMembership(GROUP, address)
  socket.on('message', (packet, from) => {
    const decipher = createDecipheriv('aes-256-gcm', key, packet.subarray(0, NONCE_BYTES))
    decipher.setAuthTag(packet.subarray(-TAG_BYTES))
    decipher.update(packet.subarray(NONCE_BYTES, -TAG_BYTES))
    decipher.final()
    if (++received % reportEvery !== 0 && received < packets) return
    count.writeUInt32BE(received)
    socket.send(count, from.port, from.address)
    if (received === packets) received = 0
  })
  console.log('ready')
}

if (role === 'send') send()
else receive()
