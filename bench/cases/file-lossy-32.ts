import type {Case} from '../support/case.js'
import {FILE_PEERS, FILE_TIME, PLAIN_PEERS, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file at 100 Mbit/s with 5% loss, to 32 receivers',
  method: `As \`file-lossy\`, to 32 receivers. ${FILE_TIME}`,
  hosts: 33,
  needs: FILE_PEERS,
  runs: 5,
  run: (lab, report) =>
    raceFile(lab, report, {
      mebibytes: 32,
      rate: '100mbit',
      lossPercent: 5,
      singleFrames: true,
      time: {atMost: 0.8},
      peers: PLAIN_PEERS,
    }),
} satisfies Case
