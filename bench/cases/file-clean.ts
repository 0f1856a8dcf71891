import type {Case} from '../support/case.js'
import {FILE_PEERS, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file at 100 Mbit/s with no loss',
  method:
    "A 32 MiB file goes to 8 receivers. The time runs from the sending command's start to its exit. " +
    "Wire is the bytes that left the sender over the file's bytes.",
  hosts: 9,
  needs: FILE_PEERS,
  runs: 3,
  async run(lab, report) {
    const {ratio} = await raceFile(lab, report, 0)
    report.target("time over the faster peer's", ratio, '×', {atMost: 1.2})
  },
} satisfies Case
