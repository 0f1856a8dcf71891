import type {Case} from '../support/case.js'
import {FILE_PEERS, raceFile} from '../support/file-contenders.js'

export default {
  title: 'A file at 100 Mbit/s with 5% loss',
  method:
    'A 32 MiB file goes to 8 receivers, each of which drops 5% of what arrives. ' +
    "The time runs from the sending command's start to its exit. Wire is the bytes that left the sender over the file's bytes.",
  hosts: 9,
  needs: FILE_PEERS,
  runs: 3,
  async run(lab, report) {
    const {ratio, wire} = await raceFile(lab, report, 5)
    report.target("time over the faster peer's", ratio, '×', {below: 1})
    report.target('wire', wire, '×', {atMost: 1.22})
  },
} satisfies Case
