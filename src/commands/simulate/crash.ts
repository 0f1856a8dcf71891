import {RingSimulation} from '../../cli/base/ring-simulation.js'

export default class SimulateCrash extends RingSimulation {
  static override summary = 'Simulate a crash, and time its detection.'
  static override description =
    'Runs the real ring on a virtual network; nothing is sent. With --count, that many neighbours in the ring crash at once.'
  static override examples = ['<%= config.bin %> simulate crash --members 1000 --count 50']

  run(): Promise<void> {
    return this.simulate('crash')
  }
}
