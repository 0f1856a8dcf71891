// intruder.js CAPTURE HOST…  Without the key, against members on lab hosts: holds 1,000 idle connections, plays a
// capture back, and sends 100,000 junk datagrams. It ends when the members have closed every connection.
import {Buffer} from 'node:buffer'
import {createHash} from 'node:crypto'
import {createSocket} from 'node:dgram'
import {once} from 'node:events'
import {readFileSync} from 'node:fs'
import {connect} from 'node:net'
import {setTimeout as pace} from 'node:timers/promises'

const [capture, ...hosts] = process.argv.slice(2)
if (!hosts.every((host) => host.startsWith('198.18.0.'))) throw new Error('Lab hosts only')
const [PORT, GROUP, TCP] = [7421, {host: '239.255.74.20', port: 7420}, 6]

const datagrams = []
const streams = new Map()
const pcap = readFileSync(capture)
for (let at = 24; at < pcap.length; at += 16 + pcap.readUInt32LE(at + 8)) {
  const ip = pcap.subarray(at + 16 + 14, at + 16 + pcap.readUInt32LE(at + 8))
  const segment = ip.subarray((ip[0] & 15) * 4)
  const to = {host: ip.subarray(16, 20).join('.'), port: segment.readUInt16BE(2)}
  if (!hosts.includes(to.host) && !to.host.startsWith('239.255.')) continue
  if (ip[9] === 17) datagrams.push({...to, bytes: segment.subarray(8)})
  if (ip[9] !== TCP || to.port !== PORT) continue
  const flow = `${ip.subarray(12, 16).join('.')}:${segment.readUInt16BE(0)}`
  if (!streams.has(flow)) streams.set(flow, {...to, chunks: []})
  streams.get(flow).chunks.push(segment.subarray((segment[12] >> 4) * 4))
}

const open = (host) =>
  connect(PORT, host)
    .on('error', () => {})
    .resume()
for (let n = 0; n < 1000; n++) await once(open(hosts[0]), 'connect')
console.log(JSON.stringify({idle: 1000}))

const socket = createSocket('udp4')
let sent = 0
async function send({host, port}, bytes) {
  await new Promise((resolve) => socket.send(bytes, port, host, resolve))
  // At a rate that the members can read, or the kernel would drop it unseen.
  if (++sent % 25 === 0) await pace(1)
}

for (const {host, chunks} of streams.values()) open(host).end(Buffer.concat(chunks))
for (const datagram of datagrams) await send(datagram, datagram.bytes)

// Junk behind a real header, cut at every length, gets as far as the cipher, and under ever new instances.
const targets = [GROUP, ...hosts.map((host) => ({host, port: PORT}))]
for (let n = 0; n < 100_000; n++) {
  const junk = createHash('shake128', {outputLength: n % 1400})
    .update(String(n))
    .digest()
  datagrams[0].bytes.copy(junk, 0, 0, n % 35)
  await send(targets[n % targets.length], junk)
}
socket.close()
console.log(JSON.stringify({junk: 100_000, replayed: datagrams.length, streams: streams.size}))
