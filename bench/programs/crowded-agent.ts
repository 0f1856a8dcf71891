// An agent whose view is padded with made-up members. Its heartbeats are so slow that it does not miss them.
import type {RingMembership} from '../../src/core/membership/ring-membership.js'
import {View} from '../../src/core/membership/view/view.js'
import {runAgent} from '../../src/runtime/roles/agent.js'

const {run} = await runAgent({
  keyFile: process.env.MUSTER_KEY_FILE,
  tags: {zone: 'eu-1'},
  timing: {heartbeatMs: 60_000, announceMs: 600_000},
  onEvent: ({type}) => type === 'joined' && setImmediate(crowd),
})

function crowd(): void {
  const {store} = (run.membership as RingMembership).ring
  const others = Array.from({length: Number(process.argv[2]) - 1}, (_, index) => ({
    ...store.self,
    name: `web-${index}`,
    instance: String(index).padStart(32, '0'),
    seniority: index + 2,
  }))
  const view = View.from({...store.view.snapshot(0), entries: [store.self, ...others]})
  run.host.act((now) => store.startFrom(now, view))
  console.log('crowded')
}
