// steady-publisher.js LIBRARY TOPIC: publishes 0, 1, 2... at a steady pace until stdin ends, and prints every outcome.
import {clearInterval, setInterval} from 'node:timers'

const [library, topic] = process.argv.slice(2)
const {openPublisher} = await import(library)

const print = (record) => console.log(JSON.stringify(record))
const publisher = await openPublisher(topic, {
  cluster: process.env.MUSTER_CLUSTER,
  interfaces: ['eth0'],
  onCompletion: (completion) => print({type: 'completion', ...completion}),
})
let next = 0
const timer = setInterval(() => publisher.send(String(next++)), 10)
process.stdin.resume().on('end', async () => {
  clearInterval(timer)
  print({type: 'receipt', ...(await publisher.end())})
})
