import {RingSimulation} from '../../cli/base/ring-simulation.js'

export default class SimulatePartition extends RingSimulation {
  static override summary = 'Simulate a partition, and time its detection and the merge.'
  static override description =
    'Runs the real ring on a virtual network; nothing is sent. --count members (default: half) are cut off. detectMs runs from the cut until both sides have settled; convergeMs from the mending until all hold one view.'
  static override examples = ['<%= config.bin %> simulate partition --members 100 --seed 7']

  run(): Promise<void> {
    return this.simulate('partition')
  }
}
