import type {Case} from '../support/case.js'
import {FILE_PEERS, FILE_TIME, PLAIN_PEERS, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file on an unshaped link',
  method: `A 64 MiB file goes to 8 receivers. ${FILE_TIME}`,
  hosts: 9,
  needs: FILE_PEERS,
  runs: 5,
  run: (lab, report) => raceFile(lab, report, {mebibytes: 64, time: {below: 1}, peers: PLAIN_PEERS}),
} satisfies Case
