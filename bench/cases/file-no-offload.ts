import type {Case} from '../support/case.js'
import {ENCRYPTED_UFTP, FILE_PEERS, FILE_TIME, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file on an unshaped link with no offload',
  method: `A 64 MiB file goes to 8 receivers, one frame a packet. ${FILE_TIME}`,
  hosts: 9,
  needs: FILE_PEERS,
  runs: 5,
  run: (lab, report) =>
    raceFile(lab, report, {mebibytes: 64, singleFrames: true, time: {below: 1}, peers: [ENCRYPTED_UFTP]}),
} satisfies Case
