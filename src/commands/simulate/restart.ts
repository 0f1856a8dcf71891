import {RingSimulation} from '../../cli/base/ring-simulation.js'

export default class SimulateRestart extends RingSimulation {
  static override summary = 'Simulate a quick restart, and time its detection.'
  static override description =
    'Runs the real ring on a virtual network; nothing is sent. With --count, that many neighbours in the ring restart at once.'
  static override examples = ['<%= config.bin %> simulate restart --members 200 --loss 5%']

  run(): Promise<void> {
    return this.simulate('restart')
  }
}
