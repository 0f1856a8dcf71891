import type {Case} from '../support/case.js'
import {FILE_PEERS, FILE_TIME, PLAIN_PEERS, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file at 1 Gbit/s',
  method: `A 256 MiB file goes to one receiver. ${FILE_TIME}`,
  hosts: 2,
  needs: FILE_PEERS,
  runs: 5,
  run: (lab, report) => raceFile(lab, report, {mebibytes: 256, rate: '1gbit', time: {atMost: 1.2}, peers: PLAIN_PEERS}),
} satisfies Case
