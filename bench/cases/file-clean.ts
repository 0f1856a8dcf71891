import type {Case} from '../support/case.js'
import {FILE_PEERS, FILE_TIME, PLAIN_PEERS, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file at 100 Mbit/s with no loss',
  method: `A 32 MiB file goes to 8 receivers, one frame a packet. ${FILE_TIME}`,
  hosts: 9,
  needs: FILE_PEERS,
  runs: 5,
  run: (lab, report) =>
    raceFile(lab, report, {
      mebibytes: 32,
      rate: '100mbit',
      singleFrames: true,
      time: {atMost: 1.15},
      peers: PLAIN_PEERS,
    }),
} satisfies Case
